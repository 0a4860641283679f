#include "sampler/pipeline/history.h"
#include "tests/unit/support/unit.h"

enum {
    WAITING_STACK = 0x1000,
    WORKING_STACK = 0x2000
};

/* As perf finds a thread that has left its wait since the instant, and one that has begun one. */
static const struct raw_sample woken = {
    .call.number = SYSCALL_NONE, .perf = PERF_NOTHING, .switches.at_instant = SWITCH_WAITING};
static const struct raw_sample late = {.listed_state = STATE_SLEEPING,
                                       .call.number = SYSCALL_NONE,
                                       .switches = {SWITCH_ON_CPU, .switched_since = true}};

struct shown {
    struct sample sample;
    uint64_t leaf; /* 0 without a stack */
};

static struct shown apply(struct thread_history *history, const struct resolution *resolution,
                          struct sample sample, uint64_t leaf)
{
    struct message message = {MESSAGE_SAMPLE, .sample = sample, .depth = leaf != 0};
    message.owned = xmemdup(&(struct location){.address = leaf}, sizeof(struct location));
    history_apply(history, resolution, &message);
    AUTO_FREE struct location *frames = message.owned;
    return (struct shown){message.sample, message.depth ? frames->address : 0};
}

static void see(struct thread_history *history, struct sample sample, uint64_t leaf)
{
    assert_int_equal(apply(history, &(struct resolution){0}, sample, leaf).leaf, leaf);
}

static struct shown miss(struct thread_history *history, const struct raw_sample *raw,
                         uint64_t leaf)
{
    struct resolution resolution = history_resolve(history, raw, NULL);
    struct activity read = resolution.when_read;
    return apply(history, &resolution,
                 (struct sample){.state = read.state, .flags = read.flags, .cpu = 3}, leaf);
}

TEST(a_wait_is_imputed_without_its_holder_or_the_accidents_of_its_shot)
{
    struct thread_history history = {0};
    see(&history,
        (struct sample){.state = STATE_DISK,
                        .flags = SAMPLE_WOULD_NOT_STOP,
                        .lock = {.turns = 7, .state = {LOCK_MUTEX, .owner = 9}}},
        WAITING_STACK);
    struct shown guess = miss(&history, &woken, 0);
    assert_int_equal(guess.leaf, WAITING_STACK);
    assert_int_equal(guess.sample.state, STATE_DISK);
    assert_int_equal(guess.sample.flags, SAMPLE_WAIT_UNSEEN);
    assert_int_equal(guess.sample.cpu, 3);
    assert_int_equal(guess.sample.lock.turns, 0);
    assert_int_equal(guess.sample.lock.state.owner, 0);
    thread_history_deinit(&history);
}

TEST(one_wait_is_not_imputed_for_ever)
{
    struct thread_history history = {0};
    see(&history, (struct sample){.state = STATE_SLEEPING}, WAITING_STACK);
    for (int i = 0; i < 100; i++)
        miss(&history, &woken, 0);
    assert_int_equal(miss(&history, &woken, 0).leaf, 0);
    thread_history_deinit(&history);
}

TEST(work_that_was_missed_is_the_last_that_was_seen)
{
    struct thread_history history = {0};
    assert_int_equal(miss(&history, &late, WAITING_STACK).sample.flags,
                     SAMPLE_WORK_UNSEEN | SAMPLE_MODE_UNKNOWN);
    see(&history, (struct sample){0}, WORKING_STACK);
    see(&history, (struct sample){.syscall = "futex", .flags = SAMPLE_QUEUED}, WAITING_STACK);
    struct shown guess = miss(&history, &late, WAITING_STACK);
    assert_int_equal(guess.leaf, WORKING_STACK);
    assert_int_equal(guess.sample.state, STATE_RUNNING);
    thread_history_deinit(&history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_is_imputed_without_its_holder_or_the_accidents_of_its_shot),
        cmocka_unit_test(one_wait_is_not_imputed_for_ever),
        cmocka_unit_test(work_that_was_missed_is_the_last_that_was_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
