#include "base/memory.h"
#include "sampler/schedule/gate.h"
#include "tests/unit/support/unit.h"

#include <pthread.h>
#include <sched.h>

static struct gate_state open_next(struct gate *gate)
{
    gate_number_next_shot(gate);
    gate_open(gate);
    return gate_read(gate);
}

TEST(the_last_to_leave_holds_it_and_a_late_worker_stays_out)
{
    struct gate gate = {0};
    assert_false(gate_enter(&gate, gate_read(&gate)));
    struct gate_state late = open_next(&gate);
    assert_true(gate_enter(&gate, gate_read(&gate)) && gate_enter(&gate, gate_read(&gate)));
    assert_false(gate_leave(&gate));
    assert_true(gate_leave(&gate));
    assert_false(gate_enter(&gate, late));
    open_next(&gate);
    assert_false(gate_enter(&gate, late));
}

TEST(a_shot_is_either_cancelled_or_entered)
{
    struct gate gate = {0};
    struct gate_state seen = open_next(&gate);
    assert_true(gate_cancel(&gate, seen));
    assert_false(gate_enter(&gate, seen));
    seen = open_next(&gate);
    assert_true(gate_enter(&gate, seen));
    assert_false(gate_cancel(&gate, seen) || gate_cancel(&gate, gate_read(&gate)));
}

enum {
    SHOTS = 20000
};

struct race {
    struct gate gate;
    atomic_uint inside, faults;
    uint64_t closed; /* only the holder may touch it */
};

static void *take_part(void *argument)
{
    struct race *race = argument;
    for (struct gate_state seen; (seen = gate_read(&race->gate)).shot <= SHOTS;) {
        bool holds = seen.shot % 7 == 0 && gate_cancel(&race->gate, seen);
        if (!holds && gate_enter(&race->gate, seen)) {
            race->inside++;
            race->faults += race->closed + 1 != seen.shot;
            race->inside--;
            holds = gate_leave(&race->gate);
        } else if (!holds) {
            sched_yield();
        }
        if (holds) {
            race->faults += race->inside || ++race->closed != seen.shot;
            open_next(&race->gate);
        }
    }
    return NULL;
}

TEST(racing_workers_close_each_shot_once_and_alone)
{
    struct race race = {0};
    pthread_t threads[3];
    open_next(&race.gate);
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, take_part, &race), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(race.faults, 0);
    assert_int_equal(race.closed, SHOTS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_to_leave_holds_it_and_a_late_worker_stays_out),
        cmocka_unit_test(a_shot_is_either_cancelled_or_entered),
        cmocka_unit_test(racing_workers_close_each_shot_once_and_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
