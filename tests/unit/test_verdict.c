/* The verdict and the views of waits, wall clock and stalls, on runs whose every sample is known.
 */
#include "aggregate/views/fit.h"
#include "tests/unit/support/scene.h"
#include "tests/unit/support/unit.h"

#include <string.h>

#define SCENE(...) scene_create((struct report_options){__VA_ARGS__})
#define RUNS(frames) ((struct sample){.stack = scene_stack(scene, (frames))})
#define BLOCKS(call, frames)                     \
    ((struct sample){.state = STATE_SLEEPING,    \
                     .flags = SAMPLE_IN_KERNEL,  \
                     .syscall = (call),          \
                     .timeout_ns = TIMEOUT_NONE, \
                     .stack = scene_stack(scene, (frames))})
#define WAITS(frames) BLOCKS("futex", "libc.so.6|pthread_cond_wait < " frames)
#define SLEEPS(frames) BLOCKS("nanosleep", "libc.so.6|nanosleep < " frames)
#define AT_BARRIER BLOCKS("futex", "libgomp.so.1|?? < libgomp.so.1|?? < libc.so.6|start_thread")
#define IN_REGION(frames) \
    RUNS(frames " < step._omp_fn.0@20 < libgomp.so.1|?? < libc.so.6|start_thread")
#define SHOTS_A_SECOND 50

#define assert_at(scene, path, expected) \
    assert_float_equal(json_number_value(json_at(scene_json(scene), (path))), (expected), 1e-6)
#define assert_text_at(scene, path, expected) \
    assert_string_equal(scene_text_at(scene, (path)), (expected))
#define assert_rows(scene, table, count) \
    assert_int_equal(json_array_size(json_at(scene_json(scene), (table))), (count))

static void count_wakes(struct scene *scene, size_t thread, uint64_t wakes)
{
    struct usage usage = {&scene->process, &scene->threads[thread], .wall_ns = SECOND,
                          .cpu_ns = (int64_t)wakes * 100 * MICROSECOND,
                          .voluntary_switches = wakes};
    scene_send(scene, (struct event){EVENT_USAGE, .usage = &usage});
}

TEST(only_the_kernels_counts_tell_a_thread_that_wakes_from_one_that_does_not)
{
    struct scene *scene = SCENE(.views = "waits");
    for (int shot = 1; shot <= 4 * SHOTS_A_SECOND; shot++) {
        SCENE_SHOT(scene, SLEEPS("retry@5 < fetch@9"), WAITS("pop@7 < spare@11"),
                   WAITS("pop@7 < late_spare@12"));
        if (shot % SHOTS_A_SECOND == 0)
            count_wakes(scene, 0, 30);
        /* It woke while it started, and since it never ran again, no more counts come. */
        if (shot == SHOTS_A_SECOND)
            count_wakes(scene, 2, 30);
    }
    assert_rows(scene, "waits", 1);
    assert_text_at(scene, "waits.0.site.function", "retry");
    assert_at(scene, "waits.0.share.fraction", 1);
    assert_rows(scene, "dormant_waits", 2);
    scene_destroy(scene);
}

TEST(a_stray_sample_hides_neither_a_hang_nor_the_waits)
{
    struct scene *scene = SCENE();
    for (int shot = 0; shot < 500; shot++)
        SCENE_SHOT(scene, WAITS("await_future@5 < main@9"), WAITS("pop@7 < spare@11"),
                   shot == 200 ? RUNS("log_status@30 < reporter@31")
                               : WAITS("tick@20 < reporter@32"));
    assert_text_at(scene, "verdict.0.kind", "hang");
    assert_text_at(scene, "verdict.0.site.function", "await_future");
    assert_rows(scene, "verdict", 1);
    assert_text_at(scene, "sites.0.category", "idle");
    scene_destroy(scene);
}

/* No shot finds the poller at work, and only the kernel's count knows of any. */
static void poll_unseen(struct scene *scene, const char *other_wait, int64_t first_cpu_ns,
                        int64_t later_cpu_ns)
{
    struct sample other = BLOCKS("futex", other_wait);
    for (int shot = 1; shot <= 2 * SHOTS_A_SECOND; shot++) {
        SCENE_SHOT(scene, SLEEPS("retry@5 < poller@6"), other, WAITS("pop@7 < spare@11"));
        struct usage usage = {&scene->process, &scene->threads[0], .wall_ns = SECOND,
                              .cpu_ns = shot == SHOTS_A_SECOND ? first_cpu_ns : later_cpu_ns,
                              .voluntary_switches = 50};
        if (shot % SHOTS_A_SECOND == 0)
            scene_send(scene, (struct event){EVENT_USAGE, .usage = &usage});
    }
}

#define AWAITS_RESULT "libc.so.6|pthread_cond_wait < await_future@5 < main@9"

TEST(work_that_every_shot_missed_is_no_hang)
{
    for (int works = 0; works < 2; works++) {
        struct scene *scene = SCENE();
        int64_t cpu_ns = (works ? 50 : 2) * MILLISECOND;
        poll_unseen(scene, AWAITS_RESULT, cpu_ns, cpu_ns);
        assert_text_at(scene, "verdict.0.kind", works ? "wait" : "hang");
        assert_text_at(scene, "verdict.0.site.function", works ? "retry" : "await_future");
        scene_destroy(scene);
    }
}

TEST(a_programs_start_hides_no_hang)
{
    struct scene *scene = SCENE();
    scene->run.boot_unix_ns = 1000 * SECOND;
    scene->run.start_unix_ns = 1005 * SECOND;
    scene->process.start_ticks = 500;
    poll_unseen(scene, AWAITS_RESULT, 50 * MILLISECOND, 2 * MILLISECOND);
    assert_text_at(scene, "verdict.0.kind", "hang");
    scene_destroy(scene);
}

TEST(spare_workers_beside_a_poller_may_be_idle)
{
    struct scene *scene = SCENE();
    poll_unseen(scene, "libc.so.6|pthread_cond_wait < pop@7 < main@9", MILLISECOND, MILLISECOND);
    assert_text_at(scene, "verdict.0.kind", "wait");
    assert_contains(scene_text_at(scene, "verdict.0.text"), "idle, or stuck");
    scene_destroy(scene);
}

TEST(a_thread_for_signals_makes_no_program_a_server)
{
    struct scene *scene = SCENE(.views = "waits");
    for (int shot = 0; shot < 3 * SHOTS_A_SECOND; shot++)
        SCENE_SHOT(scene, BLOCKS("futex", AWAITS_RESULT),
                   BLOCKS("rt_sigtimedwait", "libc.so.6|sigwait < handle_signals@20"));
    assert_text_at(scene, "verdict.0.site.function", "await_future");
    assert_contains(scene_text_at(scene, "verdict.0.text"), "for a signal");
    scene_destroy(scene);
}

TEST(serial_code_has_its_share_of_the_wall_clock_at_any_number_of_threads)
{
    for (size_t threads = 2; threads <= SCENE_THREADS; threads *= 2) {
        struct scene *scene = SCENE(.views = "wall");
        struct sample samples[SCENE_THREADS];
        for (int shot = 0; shot < 200; shot++) {
            bool serial = shot % 20 < 9;
            for (size_t i = 0; i < threads; i++)
                samples[i] = serial ? AT_BARRIER : IN_REGION("dot@3 < relax@8");
            if (serial)
                samples[0] = RUNS("dot@3 < set_up@14 < main@40");
            scene_shot(scene, samples, threads);
        }
        assert_text_at(scene, "verdict.0.kind", "serial");
        assert_at(scene, "verdict.0.share.fraction", 0.45);
        assert_text_at(scene, "serial.0.site.function", "set_up");
        assert_at(scene, "serial.0.site.line", 14);
        assert_at(scene, "concurrency.0.share.fraction", 0.45);
        assert_at(scene, "regions.0.imbalance.fraction", 0);
        scene_destroy(scene);
    }
}

TEST(a_team_that_spins_shows_regions_that_no_shot_met)
{
    for (int spins = 0; spins < 2; spins++) {
        struct scene *scene = SCENE();
        struct sample spinning =
            RUNS("~libgomp.so.1|?? < libgomp.so.1|?? < libc.so.6|start_thread");
        for (int shot = 0; shot < 100; shot++)
            SCENE_SHOT(scene, RUNS("prepare@4 < main@9"),
                       spins && shot % 5 == 0 ? spinning : AT_BARRIER);
        assert_text_at(scene, "verdict.0.kind", spins ? "serial" : "compute");
        scene_destroy(scene);
    }
}

TEST(the_last_thread_of_a_region_is_imbalance_and_not_serial_code)
{
    struct scene *scene = SCENE(.views = "wall");
    for (int shot = 0; shot < 200; shot++)
        SCENE_SHOT(scene, IN_REGION("relax@8"), shot % 10 ? AT_BARRIER : IN_REGION("relax@8"));
    assert_text_at(scene, "verdict.0.kind", "imbalance");
    assert_rows(scene, "verdict", 1);
    assert_at(scene, "regions.0.imbalance.fraction", 0.45);
    assert_rows(scene, "serial", 0);
    scene_destroy(scene);
}

TEST(a_wait_is_a_stall_only_if_it_is_unusual)
{
    for (int usual = 0; usual < 2; usual++) {
        struct scene *scene = SCENE(.views = "stalls");
        for (int shot = 0; shot < 300; shot++) {
            bool waits = usual ? shot % 30 < 25 : shot >= 100 && shot < 125;
            SCENE_SHOT(scene, waits ? SLEEPS("reload@5 < main@9") : RUNS("serve@3 < main@8"));
        }
        assert_text_at(scene, "verdict.0.kind", usual ? "wait" : "stall");
        assert_rows(scene, "stalls", !usual);
        if (!usual) {
            assert_at(scene, "stalls.0.duration_s", 0.5);
            assert_at(scene, "stalls.0.offset_s", 2);
        }
        scene_destroy(scene);
    }
}

TEST(a_collection_pause_is_a_stall)
{
    struct scene *scene = SCENE(.views = "stalls");
    scene->threads[1].name = "VM Thread";
    for (int shot = 0; shot < 200; shot++) {
        if (shot % 20 < 5)
            SCENE_SHOT(scene, WAITS("block@3 < run@4"),
                       RUNS("mark@1 < VM_G1CollectForAllocation::doit@2 < VMThread::run@3"));
        else
            SCENE_SHOT(scene, RUNS("run@5"), WAITS("VMThread::run@4"));
    }
    assert_text_at(scene, "verdict.0.kind", "stall");
    assert_at(scene, "verdict.0.stake", 0.25);
    assert_text_at(scene, "stalls.0.purpose", "garbage-collection");
    scene_destroy(scene);
}

TEST(a_sleep_holds_up_only_the_threads_that_take_it)
{
    for (int shared = 0; shared < 2; shared++) {
        struct scene *scene = SCENE();
        for (int shot = 1; shot <= 4 * SHOTS_A_SECOND; shot++) {
            struct sample both[] = {SLEEPS("tick@5 < worker@9"), RUNS("render@7 < worker@9")};
            int turn = shared ? shot % 2 : 0;
            SCENE_SHOT(scene, both[turn], both[!turn]);
            for (size_t i = 0; i < 2 && shot % SHOTS_A_SECOND == 0; i++)
                count_wakes(scene, i, 30);
        }
        assert_text_at(scene, "verdict.0.kind", shared ? "wait" : "compute");
        scene_destroy(scene);
    }
}

TEST(a_functions_share_stands_beside_no_caller_that_has_only_part_of_it)
{
    struct scene *scene = SCENE();
    for (int shot = 0; shot < 100; shot++)
        SCENE_SHOT(scene, shot % 5 < 3 ? RUNS("hash@3 < insert@8 < main@20")
                                       : RUNS("hash@3 < find@12 < main@21"));
    const char *text = scene_text_at(scene, "verdict.0.text");
    assert_non_null(strstr(text, "100% of that time is in hash"));
    assert_null(strstr(text, "insert"));
    scene_destroy(scene);
}

TEST(nor_beside_such_a_call)
{
    struct scene *scene = SCENE();
    for (int shot = 0; shot < 100; shot++)
        SCENE_SHOT(scene, shot % 5 < 3 ? RUNS("libopenblas.so.0|dgemm_ < solve@8 < main@20")
                                       : RUNS("libopenblas.so.0|dtrsm_ < solve@8 < main@20"));
    const char *text = scene_text_at(scene, "verdict.0.text");
    assert_non_null(strstr(text, "100% of that time is in solve"));
    assert_non_null(strstr(text, "60% is in dgemm"));
    scene_destroy(scene);
}

TEST(without_a_holder_the_rest_of_the_pool_is_told)
{
    struct scene *scene = SCENE();
    for (int shot = 1; shot <= 100; shot++) {
        struct sample both[] = {SLEEPS("Gate::lock@2 < update@5 < worker@9"),
                                RUNS("rebuild@7 < update@6 < worker@9")};
        SCENE_SHOT(scene, both[shot % 2], both[!(shot % 2)]);
    }
    assert_text_at(scene, "verdict.0.kind", "lock");
    assert_non_null(strstr(scene_text_at(scene, "verdict.0.text"),
                           "Otherwise those threads are mostly in rebuild"));
    scene_destroy(scene);
}

TEST(a_call_that_may_spin_for_a_lock_is_unclassified)
{
    struct scene *scene = SCENE(.views = "locks");
    for (int shot = 0; shot < 100; shot++)
        SCENE_SHOT(scene, RUNS("Gate::lock@2 < update@5 < worker@9"),
                   RUNS("Gate::unlock@3 < update@7 < worker@9"),
                   RUNS("libc.so.6|pthread_mutex_lock < Door::lock@4 < update@8 < worker@9"));
    assert_rows(scene, "unclassified", 1);
    assert_text_at(scene, "unclassified.0.rule", "lock/spinlock syscall=none site=Gate::lock");
    scene_destroy(scene);
}

TEST(a_spin_is_unclassified_unless_its_names_tell_what_it_awaits)
{
    struct scene *scene = SCENE(.views = "locks");
    struct sample unclear = RUNS("libc.so.6|sched_yield < begin_update@2 < worker@9");
    struct sample clear = RUNS("libc.so.6|sched_yield < await_reply@4 < worker@10");
    unclear.syscall = clear.syscall = "sched_yield";
    for (int shot = 0; shot < 100; shot++)
        SCENE_SHOT(scene, unclear, clear);
    assert_rows(scene, "unclassified", 1);
    assert_contains(scene_text_at(scene, "unclassified.0.rule"), "site=begin_update");
    scene_destroy(scene);
}

TEST(an_interpreters_own_frame_is_no_threads_entry)
{
    struct scene *scene = SCENE(.views = "waits");
    for (int shot = 0; shot < 100; shot++) {
        struct sample naps = SLEEPS("retry@5 < fetch@9 < libc.so.6|start_thread");
        SCENE_SHOT(scene, naps,
                   shot ? naps : RUNS("python3.12|pythread_wrapper < libc.so.6|start_thread"));
    }
    assert_int_equal(json_array_size(json_at(scene_json(scene), "waits")) +
                         json_array_size(json_at(scene_json(scene), "dormant_waits")),
                     1);
    scene_destroy(scene);
}

TEST(the_next_stage_is_told_and_not_the_thread_that_joins_them)
{
    struct scene *scene = SCENE();
    for (int shot = 1; shot <= 4 * SHOTS_A_SECOND; shot++) {
        SCENE_SHOT(scene, SLEEPS("enrich@5"), WAITS("join_all@3 < main@4"),
                   shot % 10 ? WAITS("pop@7 < store@11") : RUNS("store@12"));
        for (size_t i = 0; i < 3 && shot % SHOTS_A_SECOND == 0; i++)
            count_wakes(scene, i, 30);
    }
    assert_contains(scene_text_at(scene, "verdict.0.text"), "< store");
    scene_destroy(scene);
}

TEST(a_semaphore_in_a_threads_own_loop_is_a_gate_unless_others_feed_it)
{
    for (int fed = 0; fed < 2; fed++) {
        struct scene *scene = SCENE();
        struct sample samples[5] = {[4] = SLEEPS("main@3 < libc.so.6|__libc_start_main")};
        for (int shot = 1; shot <= 4 * SHOTS_A_SECOND; shot++) {
            for (int i = 0; i < 4; i++)
                samples[i] =
                    BLOCKS("futex", "libc.so.6|sem_wait < worker@8 < libc.so.6|start_thread");
            samples[shot % 4] = RUNS("upload@6 < worker@9 < libc.so.6|start_thread");
            scene_shot(scene, samples, 5);
            for (int i = 0; i < 4 + fed && shot % SHOTS_A_SECOND == 0; i++)
                count_wakes(scene, i, i < 4 ? 30 : 120);
        }
        assert_text_at(scene, "verdict.0.kind", fed ? "compute" : "wait");
        assert_at(scene, "verdict.0.site.line", fed ? 6 : 8);
        assert_rows(scene, "verdict", 1);
        scene_destroy(scene);
    }
}

TEST(one_thread_that_waits_for_the_rest_of_its_pool_is_at_no_gate)
{
    struct scene *scene = SCENE();
    for (int shot = 1; shot <= 4 * SHOTS_A_SECOND; shot++) {
        SCENE_SHOT(scene, WAITS("map@5 < run@9"), RUNS("score@7 < run@9"), RUNS("score@7 < run@9"));
        if (shot % SHOTS_A_SECOND == 0)
            count_wakes(scene, 0, 30);
    }
    assert_text_at(scene, "verdict.0.kind", "compute");
    scene_destroy(scene);
}

TEST(an_event_loop_that_watches_only_itself_awaits_no_reply)
{
    struct scene *scene = SCENE(.views = "waits");
    const struct descriptor pair = {.kind = DESCRIPTOR_SOCKET,
                                    .name = "socket:[5]",
                                    .protocol = "unix",
                                    .peer_pid = scene->process.pid};
    const struct watched_set watch = {0, 1, 1, (const struct descriptor *[]){&pair}};
    struct sample loop = BLOCKS("epoll_wait", "libc.so.6|epoll_wait < run@3 < main@9");
    loop.watch = &watch;
    for (int shot = 0; shot < 100; shot++)
        SCENE_SHOT(scene, loop);
    assert_text_at(scene, "dormant_waits.0.purpose", "request");
    scene_destroy(scene);
}

TEST(the_gil_is_named)
{
    struct scene *scene = SCENE();
    for (int shot = 0; shot < 50; shot++)
        SCENE_SHOT(scene, RUNS("_PyEval_EvalFrameDefault"),
                   WAITS("take_gil < _PyEval_EvalFrameDefault"));
    assert_text_at(scene, "verdict.0.kind", "lock");
    assert_contains(scene_text(scene), "GIL");
    scene_destroy(scene);
}

TEST(with_idle_included_sites_and_stacks_go_by_all_time)
{
    struct scene *scene = SCENE(.include_idle = true);
    for (int shot = 0; shot < 50; shot++)
        SCENE_SHOT(scene, RUNS("work@3"), WAITS("pop@7"), WAITS("pop@7"));
    assert_text_at(scene, "sites.0.site.function", "pop");
    assert_text_at(scene, "stacks.0.site.function", "pop");
    assert_text_at(scene, "verdict.0.kind", "compute");
    scene_destroy(scene);
}

TEST(a_shortened_pool_name_keeps_its_brackets)
{
    AUTO_FREE char *name = fit_function("gloo (c10d::ProcessGroupGloo::runLoop)", 16);
    assert_string_equal(name, "gloo (runLoop)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_kernels_counts_tell_a_thread_that_wakes_from_one_that_does_not),
        cmocka_unit_test(a_stray_sample_hides_neither_a_hang_nor_the_waits),
        cmocka_unit_test(work_that_every_shot_missed_is_no_hang),
        cmocka_unit_test(a_programs_start_hides_no_hang),
        cmocka_unit_test(spare_workers_beside_a_poller_may_be_idle),
        cmocka_unit_test(a_thread_for_signals_makes_no_program_a_server),
        cmocka_unit_test(serial_code_has_its_share_of_the_wall_clock_at_any_number_of_threads),
        cmocka_unit_test(a_team_that_spins_shows_regions_that_no_shot_met),
        cmocka_unit_test(the_last_thread_of_a_region_is_imbalance_and_not_serial_code),
        cmocka_unit_test(a_wait_is_a_stall_only_if_it_is_unusual),
        cmocka_unit_test(a_collection_pause_is_a_stall),
        cmocka_unit_test(a_sleep_holds_up_only_the_threads_that_take_it),
        cmocka_unit_test(a_functions_share_stands_beside_no_caller_that_has_only_part_of_it),
        cmocka_unit_test(nor_beside_such_a_call),
        cmocka_unit_test(without_a_holder_the_rest_of_the_pool_is_told),
        cmocka_unit_test(a_call_that_may_spin_for_a_lock_is_unclassified),
        cmocka_unit_test(a_spin_is_unclassified_unless_its_names_tell_what_it_awaits),
        cmocka_unit_test(an_interpreters_own_frame_is_no_threads_entry),
        cmocka_unit_test(the_next_stage_is_told_and_not_the_thread_that_joins_them),
        cmocka_unit_test(a_semaphore_in_a_threads_own_loop_is_a_gate_unless_others_feed_it),
        cmocka_unit_test(one_thread_that_waits_for_the_rest_of_its_pool_is_at_no_gate),
        cmocka_unit_test(an_event_loop_that_watches_only_itself_awaits_no_reply),
        cmocka_unit_test(the_gil_is_named),
        cmocka_unit_test(with_idle_included_sites_and_stacks_go_by_all_time),
        cmocka_unit_test(a_shortened_pool_name_keeps_its_brackets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
