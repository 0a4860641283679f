#include "sampler/pipeline/stand_ins.h"
#include "tests/unit/support/unit.h"

static const struct stack waiting_stack, working_stack;

static struct sample applied(struct stand_ins *stand_ins, struct sample sample)
{
    stand_ins_apply(stand_ins, &sample);
    return sample;
}

static const struct sample woken = {.flags = SAMPLE_WAIT_UNSEEN | SAMPLE_QUEUED, .cpu = 3};

TEST(a_wait_stands_in_without_its_holder_or_its_mishaps)
{
    struct stand_ins stand_ins = {0};
    applied(&stand_ins, (struct sample){.state = STATE_DISK,
                                        .stack = &waiting_stack,
                                        .flags = SAMPLE_WOULD_NOT_STOP,
                                        .lock = {.turns = 7, .state = {LOCK_MUTEX, .owner = 9}}});
    struct sample guess = applied(&stand_ins, woken);
    assert_ptr_equal(guess.stack, &waiting_stack);
    assert_int_equal(guess.flags, SAMPLE_WAIT_UNSEEN);
    assert_int_equal(guess.cpu, 3);
    assert_int_equal(guess.lock.turns, 0);
    assert_int_equal(guess.lock.state.owner, 0);
}

TEST(one_wait_does_not_stand_in_for_ever)
{
    struct stand_ins stand_ins = {0};
    applied(&stand_ins, (struct sample){.state = STATE_SLEEPING, .stack = &waiting_stack});
    for (int i = 0; i < 100; i++)
        applied(&stand_ins, woken);
    assert_null(applied(&stand_ins, woken).stack);
}

TEST(work_that_was_missed_is_the_last_that_was_seen)
{
    struct stand_ins stand_ins = {0};
    struct sample late = {
        .state = STATE_SLEEPING, .stack = &waiting_stack, .flags = SAMPLE_WORK_UNSEEN};
    assert_int_equal(applied(&stand_ins, late).flags, SAMPLE_WORK_UNSEEN | SAMPLE_MODE_UNKNOWN);
    applied(&stand_ins, (struct sample){.stack = &working_stack});
    applied(&stand_ins,
            (struct sample){.stack = &waiting_stack, .syscall = "futex", .flags = SAMPLE_QUEUED});
    struct sample guess = applied(&stand_ins, late);
    assert_ptr_equal(guess.stack, &working_stack);
    assert_int_equal(guess.state, STATE_RUNNING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_stands_in_without_its_holder_or_its_mishaps),
        cmocka_unit_test(one_wait_does_not_stand_in_for_ever),
        cmocka_unit_test(work_that_was_missed_is_the_last_that_was_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
