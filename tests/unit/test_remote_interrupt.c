#include "sampler/schedule/remote_interrupt.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define RUNNER_IN(call_number)                                                  \
    {                                                                           \
        .stop.outcome = STOP_TAKEN, .stat.cpu = 3, .call.number = (call_number) \
    }

static const struct raw_sample computing = RUNNER_IN(SYSCALL_NONE), calling = RUNNER_IN(SYS_poll),
                               sleeping = {.listed_state = STATE_SLEEPING},
                               unstopped = {.call.number = SYSCALL_NONE};

struct seen {
    const struct raw_sample *first, *second;
    size_t searched;
};

static void note(struct remote_interrupt *remote, struct seen shot)
{
    if (shot.first)
        remote_interrupt_note_sample(remote, shot.first);
    if (shot.second)
        remote_interrupt_note_sample(remote, shot.second);
    remote_interrupt_note_shot(remote, shot.searched);
}

/* Returns how many shots that took. */
static unsigned compute_until_remote(struct remote_interrupt *remote)
{
    unsigned shots = 0;
    for (; remote_interrupt_cpu(remote) < 0; shots++)
        note(remote, (struct seen){&sleeping, &computing, 0});
    assert_int_equal(remote_interrupt_cpu(remote), 3);
    return shots;
}

TEST(anything_but_one_thread_in_its_own_code_ends_it)
{
    const struct seen shots[] = {{&calling, NULL, 0},
                                 {&computing, &computing, 0},
                                 {&unstopped, NULL, 0},
                                 {NULL, NULL, 0},
                                 {&computing, NULL, 10000}};
    struct remote_interrupt remote = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(shots); i++) {
        assert_int_equal(compute_until_remote(&remote), 32 << i);
        note(&remote, shots[i]);
        assert_int_equal(remote_interrupt_cpu(&remote), -1);
    }
}

TEST(a_long_one_is_no_setback)
{
    struct remote_interrupt remote = {0};
    compute_until_remote(&remote);
    for (int i = 0; i < 500; i++)
        note(&remote, (struct seen){.first = &computing});
    note(&remote, (struct seen){0});
    assert_int_equal(compute_until_remote(&remote), 32);
}

/* In points, over runs of 200 shots, if an interrupt from afar lands in a call `factor` times too
 * often. */
static double bias_of(double share, double factor)
{
    enum {
        RUNS = 500,
        SHOTS = 200
    };
    struct seeded random = {0};
    double excess = 0;
    for (int run = 0; run < RUNS; run++) {
        struct remote_interrupt remote = {0};
        for (int shot = 0; shot < SHOTS; shot++) {
            double chance = remote_interrupt_cpu(&remote) < 0 ? share : share * factor;
            note(&remote,
                 (struct seen){.first = seeded_chance(&random, chance) ? &calling : &computing});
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
