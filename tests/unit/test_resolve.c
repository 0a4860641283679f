/* Evidence in the shapes that real shots give, with times in microseconds from the instant. */
#include "base/clock.h"
#include "sampler/resolve/resolve.h"
#include "tests/unit/support/unit.h"

#define AT(us) (100 * SECOND + (us)*MICROSECOND)
#define CPU_BEFORE SECOND

static const struct resolve_history no_history = {.site.number = SYSCALL_UNKNOWN};

static struct raw_sample blocked_in(long call)
{
    return (struct raw_sample){.time_ns = AT(30),
                               .listed_state = STATE_SLEEPING,
                               .schedstat.cpu_ns = CPU_BEFORE,
                               .registers.known = REGISTER_BIT(REGISTER_PC),
                               .call.number = call};
}

/* A worker had its CPU from 15 to 100 us. By its stop it had been queued and run for so long. */
static struct raw_sample stopped_in(long call, int64_t stopped_us, uint64_t queued_us,
                                    uint64_t cpu_us)
{
    struct raw_sample raw = blocked_in(call);
    raw.listed_state = STATE_RUNNING;
    raw.stop = (struct stop_evidence){
        STOP_TAKEN,
        .has_schedstat = true,
        .schedstat = {CPU_BEFORE + cpu_us * MICROSECOND, queued_us * MICROSECOND, 1},
        .cpu_taken_ns = AT(0),
        .worker_woke_ns = AT(15),
        .cpu_given_ns = AT(100),
        .stopped_ns = AT(stopped_us)};
    return raw;
}

static void assert_activity(struct raw_sample raw, enum thread_state state, unsigned flags)
{
    struct activity seen = resolve(&raw, &no_history).at_instant;
    assert_int_equal(seen.state, state);
    assert_int_equal(seen.flags, flags);
}

enum {
    IN_CALL = SAMPLE_INTERRUPTED | SAMPLE_IN_KERNEL
};

TEST(a_blocked_thread_is_as_procfs_lists_it)
{
    assert_activity(blocked_in(SYS_futex), STATE_SLEEPING, SAMPLE_IN_KERNEL);
    assert_activity(blocked_in(SYSCALL_FAULT), STATE_SLEEPING, SAMPLE_IN_KERNEL);
}

TEST(the_wait_for_a_cpu_tells_whether_a_thread_had_one)
{
    assert_activity(stopped_in(SYSCALL_NONE, 120, 95, 8), STATE_RUNNING, SAMPLE_INTERRUPTED);
    assert_activity(stopped_in(SYSCALL_NONE, 120, 2900, 8), STATE_RUNNING,
                    SAMPLE_INTERRUPTED | SAMPLE_QUEUED);
    /* Behind another program only after the shot had preempted it. */
    assert_activity(stopped_in(SYSCALL_NONE, 3000, 2975, 8), STATE_RUNNING, SAMPLE_INTERRUPTED);
}

TEST(of_the_threads_of_one_cpu_only_the_last_to_lose_it_had_it)
{
    struct raw_sample raw = stopped_in(SYSCALL_NONE, 120, 115, 2);
    raw.stop.rival_preempted_ns = AT(12);
    assert_activity(raw, STATE_RUNNING, SAMPLE_INTERRUPTED | SAMPLE_QUEUED);
}

TEST(a_thread_that_was_not_queued_behind_the_worker_was_still_asleep)
{
    assert_activity(stopped_in(SYS_fdatasync, 123, 51, 8), STATE_SLEEPING, IN_CALL | SAMPLE_QUEUED);
    assert_activity(stopped_in(SYS_fdatasync, 123, 90, 8), STATE_RUNNING, IN_CALL);
}

TEST(a_thread_that_no_worker_has_preempted_had_no_cpu)
{
    struct raw_sample raw = stopped_in(SYS_fsync, 260, 100, 25);
    assert_activity(raw, STATE_RUNNING, IN_CALL);
    raw.wakeup.unpreempted = true;
    assert_activity(raw, STATE_SLEEPING, IN_CALL | SAMPLE_QUEUED);
}

TEST(a_call_that_sleeps_on_its_way_to_the_stop_is_judged_by_what_it_mostly_did)
{
    assert_activity(stopped_in(SYS_fdatasync, 9000, 6000, 60), STATE_RUNNING,
                    IN_CALL | SAMPLE_QUEUED);
    assert_activity(stopped_in(SYS_fdatasync, 9000, 130, 700), STATE_RUNNING, IN_CALL);
}

TEST(time_neither_on_a_cpu_nor_queued_shows_a_thread_that_was_only_woken)
{
    struct raw_sample raw = stopped_in(SYS_poll, 120, 95, 8);
    raw.wakeup = (struct wakeup_evidence){true, .before = {.last_ran_ns = AT(-400)},
                                          .after = {AT(110), .cpu_ns = 8000}, 95000};
    assert_activity(raw, STATE_SLEEPING, IN_CALL | SAMPLE_QUEUED);
    raw.wakeup.before.last_ran_ns = AT(7);
    assert_activity(raw, STATE_RUNNING, IN_CALL);
}

TEST(a_thread_that_never_stops_is_in_the_kernel_only_if_it_has_run)
{
    struct raw_sample raw = stopped_in(SYSCALL_NONE, 0, 0, 40000);
    raw.stop.outcome = STOP_NEVER_CAME;
    raw.registers.known = 0;
    assert_activity(raw, STATE_RUNNING, SAMPLE_WOULD_NOT_STOP | SAMPLE_IN_KERNEL);
    raw.stop.schedstat = raw.schedstat;
    assert_activity(raw, STATE_RUNNING,
                    SAMPLE_WOULD_NOT_STOP | SAMPLE_QUEUED | SAMPLE_MODE_UNKNOWN);
}

TEST(repairs_are_reported)
{
    struct raw_sample raw = stopped_in(SYS_write, 120, 95, 8);
    raw.stop.repair = REPAIR_CONTINUED;
    assert_activity(raw, STATE_RUNNING, IN_CALL | SAMPLE_CALL_RESTARTED);
    raw.stop.repair = REPAIR_IMPOSSIBLE;
    assert_activity(raw, STATE_RUNNING, IN_CALL | SAMPLE_CALL_CUT);
}

TEST(a_call_that_has_lost_its_number_is_the_one_last_made_from_there)
{
    struct raw_sample raw = stopped_in(SYSCALL_UNKNOWN, 120, 95, 8);
    raw.memory.has_call_code = true;
    assert_int_equal(resolve(&raw, &no_history).call, SYSCALL_UNKNOWN);
    assert_int_equal(resolve(&raw, &(struct resolve_history){.site.number = SYS_poll}).call,
                     SYS_poll);
}

TEST(a_timeout_that_has_counted_down_to_zero_is_not_one_that_was_zero)
{
    struct raw_sample raw = stopped_in(SYS_pselect6, 120, 95, 8);
    raw.call.arguments[4] = 0x1000;
    raw.memory.has_timeout = true;
    struct resolution spinning = resolve(&raw, &no_history);
    assert_int_equal(spinning.timeout_ns, 0);

    struct raw_sample waiting = raw;
    waiting.listed_state = STATE_SLEEPING;
    waiting.stop.outcome = STOP_NOT_TRIED;
    struct resolve_history history = {.site = resolve(&waiting, &no_history).site};
    assert_int_equal(resolve(&raw, &history).timeout_ns, TIMEOUT_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blocked_thread_is_as_procfs_lists_it),
        cmocka_unit_test(the_wait_for_a_cpu_tells_whether_a_thread_had_one),
        cmocka_unit_test(of_the_threads_of_one_cpu_only_the_last_to_lose_it_had_it),
        cmocka_unit_test(a_thread_that_was_not_queued_behind_the_worker_was_still_asleep),
        cmocka_unit_test(a_thread_that_no_worker_has_preempted_had_no_cpu),
        cmocka_unit_test(a_call_that_sleeps_on_its_way_to_the_stop_is_judged_by_what_it_mostly_did),
        cmocka_unit_test(time_neither_on_a_cpu_nor_queued_shows_a_thread_that_was_only_woken),
        cmocka_unit_test(a_thread_that_never_stops_is_in_the_kernel_only_if_it_has_run),
        cmocka_unit_test(repairs_are_reported),
        cmocka_unit_test(a_call_that_has_lost_its_number_is_the_one_last_made_from_there),
        cmocka_unit_test(a_timeout_that_has_counted_down_to_zero_is_not_one_that_was_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
