#include "sampler/crew/standoff.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#include <sys/syscall.h>

static struct capture runner_in(long call)
{
    return (struct capture){
        .state = STATE_RUNNING, .flags = SAMPLE_INTERRUPTED, .stat.cpu = 3, .call.number = call};
}

/* Returns how many shots that took. */
static unsigned calm_until_standoff(struct standoff *standoff)
{
    struct capture runner = runner_in(SYSCALL_NONE), sleeper = {.state = STATE_SLEEPING};
    sleeper.next = &runner;
    unsigned shots = 0;
    for (; standoff_cpu(standoff) < 0; shots++)
        standoff_note(standoff, &sleeper, 0);
    assert_int_equal(standoff_cpu(standoff), 3);
    return shots;
}

TEST(anything_but_one_thread_in_its_own_code_ends_it)
{
    struct capture alone = runner_in(SYSCALL_NONE), calling = runner_in(SYS_poll);
    struct capture pair = alone, unstopped = alone;
    pair.next = &alone;
    unstopped.flags = 0;
    const struct {
        const struct capture *captures;
        size_t searched;
    } shots[] = {{&calling, 0}, {&pair, 0}, {&unstopped, 0}, {NULL, 0}, {&alone, 10000}};
    struct standoff standoff = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(shots); i++) {
        assert_int_equal(calm_until_standoff(&standoff), 32 << i);
        standoff_note(&standoff, shots[i].captures, shots[i].searched);
        assert_int_equal(standoff_cpu(&standoff), -1);
    }
}

TEST(a_long_one_is_no_setback)
{
    struct standoff standoff = {0};
    struct capture alone = runner_in(SYSCALL_NONE);
    calm_until_standoff(&standoff);
    for (int i = 0; i < 500; i++)
        standoff_note(&standoff, &alone, 0);
    standoff_note(&standoff, NULL, 0);
    assert_int_equal(calm_until_standoff(&standoff), 32);
}

/* In points, over runs of 200 shots, if an interrupt from afar lands in a call `lure` times too
 * often. */
static double bias_of(double share, double lure)
{
    enum {
        RUNS = 500,
        SHOTS = 200
    };
    struct seeded random = {0};
    double excess = 0;
    for (int run = 0; run < RUNS; run++) {
        struct standoff standoff = {0};
        for (int shot = 0; shot < SHOTS; shot++) {
            double chance = standoff_cpu(&standoff) < 0 ? share : share * lure;
            struct capture runner =
                runner_in(seeded_chance(&random, chance) ? SYS_poll : SYSCALL_NONE);
            standoff_note(&standoff, &runner, 0);
            excess += chance - share;
        }
    }
    return 100 * excess / RUNS / SHOTS;
}

TEST(it_adds_at_most_a_point_to_the_share_of_calls)
{
    for (unsigned one_in = 16; one_in <= 4096; one_in *= 2)
        assert_true(bias_of(1.0 / one_in, 10) <= 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(anything_but_one_thread_in_its_own_code_ends_it),
        cmocka_unit_test(a_long_one_is_no_setback),
        cmocka_unit_test(it_adds_at_most_a_point_to_the_share_of_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
