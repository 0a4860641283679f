/* The verdict on hangs, over times and in cases that would take a real job hours. */
#include "tests/unit/support/made_job.h"
#include "tests/unit/support/unit.h"

#define BARRIER "libmpi.so.40|PMPI_Barrier < step@10 < main@3"
#define RECEIVE "libmpi.so.40|PMPI_Recv < halo@20 < main@4"
#define COMPUTE "solve@30 < main@5"
#define SNAPSHOT 50

#define assert_state(job, expected) \
    assert_string_equal(made_job_text((job), "launches.0.state"), (expected))

/* All wait in a barrier, but for rank 1. */
static void begin(struct made_job *job, const char *odd)
{
    made_job_init(job, (struct report_options){.asks_of_hangs = true}, BARRIER);
    job->ranks[1].frames = odd;
}

static void block(struct made_job *job, enum thread_state state, const char *call)
{
    struct sample *sample = &job->ranks[1].sample;
    sample->state = state;
    sample->flags = SAMPLE_IN_KERNEL;
    sample->syscall = call;
}

static void cron(struct made_job *job, int first, int last)
{
    for (int i = first; i <= last; i++)
        made_job_sample(job, 10 * MINUTE * i, SNAPSHOT);
}

TEST(two_snapshots_of_a_second_find_a_hang)
{
    struct made_job job;
    begin(&job, COMPUTE);
    cron(&job, 0, 30);
    assert_state(&job, "progress");
    job.ranks[1].frames = RECEIVE;
    cron(&job, 31, 31);
    assert_state(&job, "unknown");
    assert_contains(made_job_text(&job, "launches.0.next"), "3.0 s");
    assert_false(report_has_alarm(job.scene->report));
    cron(&job, 32, 32);
    assert_state(&job, "hung");
    cron(&job, 33, 70);
    assert_int_equal(made_job_number(&job, "hangs.0.since_unix_s"),
                     (JOB_START + 310 * MINUTE) / SECOND);
    assert_true(report_has_alarm(job.scene->report));
    scene_destroy(job.scene);
}

TEST(a_hang_that_ended_is_history)
{
    struct made_job job;
    begin(&job, RECEIVE);
    cron(&job, 0, 2);
    job.ranks[1].frames = COMPUTE;
    cron(&job, 3, 40);
    assert_state(&job, "was-hung");
    assert_float_equal(made_job_number(&job, "past_hangs.0.duration_s"), 1201, 0.1);
    assert_contains(made_job_text(&job, "launches.0.text"), "making progress again");
    assert_false(report_has_alarm(job.scene->report));
    scene_destroy(job.scene);
}

TEST(a_restart_is_another_launch_whatever_its_name)
{
    for (uint32_t launch = 0; launch < 3; launch++) {
        struct made_job job;
        begin(&job, RECEIVE);
        job.process.launch = !!launch;
        cron(&job, 0, 2);
        job.process.launch = launch;
        job.process.pid = 200;
        job.ranks[1].frames = COMPUTE;
        cron(&job, 3, 3);
        assert_state(&job, "progress");
        assert_string_equal(made_job_text(&job, "launches.1.state"), "was-hung");
        assert_int_equal(made_job_length(&job, "hangs"), 0);
        assert_contains(scene_text(job.scene), "app (2 launches, the last of 4 ranks on n1)");
        assert_false(report_has_alarm(job.scene->report));
        scene_destroy(job.scene);
    }
}

TEST(another_job_of_the_same_program_does_not_make_a_hang_history)
{
    struct made_job job;
    begin(&job, RECEIVE);
    job.process.job = "11";
    cron(&job, 0, 1);
    job.process.job = "12";
    job.host = "n2";
    job.ranks[1].frames = COMPUTE;
    made_job_sample(&job, 10 * MINUTE + 5 * SECOND, SNAPSHOT);
    assert_string_equal(made_job_text(&job, "hangs.0.job"), "11");
    scene_destroy(job.scene);
}

TEST(samplers_that_overlap_hide_neither_a_hang_nor_progress)
{
    for (int hung = 0; hung < 2; hung++) {
        struct made_job job;
        begin(&job, hung ? RECEIVE : COMPUTE);
        job.contended = 0.25;
        made_job_sample(&job, 0, 400);
        made_job_sample(&job, SECOND, SNAPSHOT);
        made_job_sample(&job, 7 * SECOND + SECOND / 2, SNAPSHOT);
        assert_state(&job, hung ? "hung" : "progress");
        assert_true(!hung || made_job_number(&job, "hangs.0.duration_s") > 8);
        scene_destroy(job.scene);
    }
}

TEST(a_rank_is_dead_only_if_its_launcher_has_lost_it)
{
    for (int seen_before = 0; seen_before < 2; seen_before++) {
        struct made_job job;
        begin(&job, COMPUTE);
        cron(&job, 1, seen_before);
        job.ranks[1].unsampled = true;
        cron(&job, 2, 3);
        assert_state(&job, "unknown");
        assert_contains(made_job_text(&job, "launches.0.next"), "Rank 1 may be at work, or dead");
        for (int i = 0; i < JOB_RANKS; i++)
            job.ranks[i].resources.lost_ranks = 1;
        cron(&job, 4, 4);
        assert_contains(made_job_text(&job, "verdict.0.text"), "Rank 1 has exited or died");
        assert_string_equal(made_job_text(&job, "hangs.0.classes.0.state"), "exited");
        scene_destroy(job.scene);
    }
}

TEST(a_hung_job_that_was_killed_no_longer_hangs)
{
    struct made_job job;
    begin(&job, RECEIVE);
    for (int i = 0; i < JOB_RANKS; i++)
        job.ranks[i].ends = true;
    made_job_sample(&job, 0, 200);
    assert_state(&job, "was-hung");
    assert_false(report_has_alarm(job.scene->report));
    scene_destroy(job.scene);
}

TEST(one_call_of_slow_io_is_a_hang_only_after_a_quarter_of_an_hour)
{
    for (int writes = 0; writes < 3; writes++) {
        struct made_job job;
        begin(&job, "libc.so.6|fsync < save@40 < main@6");
        block(&job, STATE_DISK, "fsync");
        job.ranks[1].wakes = writes == 2;
        for (int i = 0; i < 3; i++) {
            job.ranks[1].resources.io[IO_DISK_WRITTEN] += writes == 1 ? 1 << 20 : 0;
            cron(&job, i, i);
            assert_int_equal(report_has_alarm(job.scene->report), i == 2 && !writes);
        }
        scene_destroy(job.scene);
    }
}

TEST(the_cpu_time_of_children_that_are_not_sampled_is_progress)
{
    for (int busy = 0; busy < 2; busy++) {
        struct made_job job;
        begin(&job, "libc.so.6|wait4 < run@50 < main@7");
        block(&job, STATE_SLEEPING, "wait4");
        for (int i = 0; i < 4; i++) {
            job.ranks[1].resources.descendants =
                (struct descendants){1, busy * 9 * MINUTE * i, "x"};
            cron(&job, i, i);
        }
        assert_int_equal(report_has_alarm(job.scene->report), !busy);
        scene_destroy(job.scene);
    }
}

TEST(a_short_sleep_is_waited_out)
{
    static const struct {
        uint32_t sleep_ms;
        bool same_callers, hung;
    } cases[] = {{1000, true, true},   {8000, true, false},   {180000, true, false},
                 {181000, true, true}, {3600000, true, true}, {1000, false, false},
                 {50, true, false}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct made_job job;
        begin(&job, "libc.so.6|clock_nanosleep < rest@60 < main@8");
        block(&job, STATE_SLEEPING, "clock_nanosleep");
        job.ranks[1].sample.timeout_ns = TIMEOUT_UNKNOWN;
        job.ranks[1].sample.sleep_ms = cases[i].sleep_ms;
        made_job_sample(&job, 0, SNAPSHOT);
        job.ranks[1].sample.callers += !cases[i].same_callers;
        made_job_sample(&job, 5 * SECOND, SNAPSHOT);
        assert_state(&job, cases[i].hung ? "hung" : "unknown");
        scene_destroy(job.scene);
    }
}

TEST(a_wait_with_a_timeout_is_waited_out)
{
    static const int64_t timeouts[] = {TIMEOUT_UNKNOWN, 20 * SECOND, 60 * MINUTE, TIMEOUT_NONE};
    for (size_t i = 0; i < ARRAY_LENGTH(timeouts); i++) {
        struct made_job job;
        begin(&job, "libc.so.6|sem_timedwait < rest@60 < main@8");
        block(&job, STATE_SLEEPING, "futex");
        job.ranks[1].sample.timeout_ns = timeouts[i];
        made_job_sample(&job, 0, SNAPSHOT);
        made_job_sample(&job, 5 * SECOND, SNAPSHOT);
        assert_state(&job, i < 2 ? "unknown" : "hung");
        cron(&job, 1, 1);
        assert_state(&job, "hung");
        scene_destroy(job.scene);
    }
}

TEST(a_wait_that_times_out_and_begins_again_is_no_progress)
{
    for (int answered = 0; answered < 2; answered++) {
        struct made_job job;
        begin(&job, "libc.so.6|poll < fetch@60 < main@8");
        block(&job, STATE_SLEEPING, "poll");
        job.ranks[1].sample.timeout_ns = 5 * SECOND;
        job.ranks[1].shots_a_call = answered ? 10 : 250;
        made_job_sample(&job, 0, 520);
        assert_state(&job, answered ? "progress" : "unknown");
        scene_destroy(job.scene);
    }
}

TEST(a_suspended_job_does_not_hang)
{
    for (int frozen = 0; frozen < 2; frozen++) {
        struct made_job job;
        begin(&job, RECEIVE);
        for (int i = 0; i < JOB_RANKS; i++) {
            job.ranks[i].sample.state = frozen ? STATE_SLEEPING : STATE_STOPPED;
            job.ranks[i].resources.flags |= frozen ? RESOURCES_FROZEN : 0;
        }
        cron(&job, 0, 5);
        assert_state(&job, "unknown");
        assert_contains(made_job_text(&job, "launches.0.next"), "suspended");
        scene_destroy(job.scene);
    }
}

TEST(a_wait_for_a_kernel_is_never_a_hang)
{
    struct made_job job;
    begin(&job, "libcuda.so.1|?? < libcudart.so.12|cudaDeviceSynchronize < launch@70 < main@9");
    cron(&job, 0, 20);
    assert_state(&job, "unknown");
    assert_contains(made_job_text(&job, "launches.0.next"), "long kernels");
    scene_destroy(job.scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_snapshots_of_a_second_find_a_hang),
        cmocka_unit_test(a_hang_that_ended_is_history),
        cmocka_unit_test(a_restart_is_another_launch_whatever_its_name),
        cmocka_unit_test(another_job_of_the_same_program_does_not_make_a_hang_history),
        cmocka_unit_test(samplers_that_overlap_hide_neither_a_hang_nor_progress),
        cmocka_unit_test(a_rank_is_dead_only_if_its_launcher_has_lost_it),
        cmocka_unit_test(a_hung_job_that_was_killed_no_longer_hangs),
        cmocka_unit_test(one_call_of_slow_io_is_a_hang_only_after_a_quarter_of_an_hour),
        cmocka_unit_test(the_cpu_time_of_children_that_are_not_sampled_is_progress),
        cmocka_unit_test(a_short_sleep_is_waited_out),
        cmocka_unit_test(a_wait_with_a_timeout_is_waited_out),
        cmocka_unit_test(a_wait_that_times_out_and_begins_again_is_no_progress),
        cmocka_unit_test(a_suspended_job_does_not_hang),
        cmocka_unit_test(a_wait_for_a_kernel_is_never_a_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
