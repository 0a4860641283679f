/* The report from events to output: shares, merging, warnings, and each format. */
#include "aggregate/views/fit.h"
#include "tests/unit/support/scene.h"
#include "tests/unit/support/unit.h"

#include <string.h>

#define DEFAULTS ((struct report_options){0})

static struct sample computing(struct scene *scene)
{
    return (struct sample){.stack = scene_stack(scene, "compute@7 < work@13 < main@30")};
}

static struct sample locked_out(struct scene *scene)
{
    const char *frames = "libc.so.6|?? < libc.so.6|pthread_mutex_lock < work@12 < main@30";
    return (struct sample){.state = STATE_SLEEPING,
                           .syscall = "futex",
                           .arguments = {0x1000, 0x80, 2},
                           .stack = scene_stack(scene, frames)};
}

static struct sample asleep(struct scene *scene)
{
    return (struct sample){.state = STATE_SLEEPING,
                           .syscall = "clock_nanosleep",
                           .stack = scene_stack(scene, "libc.so.6|nanosleep < rest@20 < main@31")};
}

static void contend(struct scene *scene, int shots)
{
    for (int i = 0; i < shots; i++) {
        struct sample waiter = locked_out(scene), sleeper = asleep(scene);
        waiter.repeated = sleeper.repeated = i > 0;
        SCENE_SHOT(scene, computing(scene), waiter, waiter, waiter, sleeper, sleeper, sleeper,
                   sleeper);
    }
}

static double number_at(struct scene *scene, const char *path)
{
    json_t *value = json_at(scene_json(scene), path);
    assert_true(json_is_number(value));
    return json_number_value(value);
}

#define assert_number(scene, path, expected) \
    assert_float_equal(number_at(scene, path), expected, 1e-6)

static size_t length_at(struct scene *scene, const char *path)
{
    return json_array_size(json_at(scene_json(scene), path));
}

static void assert_fits_one_screen(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    int lines = 0;
    for (char *rest = copy; rest; lines++)
        assert_in_range(fit_width(strsep(&rest, "\n")), 0, 80);
    assert_in_range(lines, 1, 24);
}

TEST(idle_threads_dilute_nothing)
{
    struct scene *scene = scene_create(DEFAULTS);
    contend(scene, 200);
    assert_number(scene, "shots", 200);
    assert_number(scene, "duration_s", 4);
    assert_number(scene, "categories.lock.fraction", 0.75);
    assert_number(scene, "categories.lock.samples", 600);
    assert_number(scene, "categories.lock.threads", 3);
    assert_number(scene, "categories.idle.fraction", 0.5);
    assert_number(scene, "processes.0.categories.user.fraction", 0.25);
    assert_number(scene, "processes.0.mpi.fraction", 0);
    assert_number(scene, "sampling.rate", 50);
    assert_true(json_is_null(json_at(scene->json, "processes.0.rank")));
    assert_int_equal(length_at(scene, "deadlocks") + length_at(scene, "warnings"), 0);
    scene_destroy(scene);

    scene = scene_create((struct report_options){.include_idle = true});
    contend(scene, 10);
    assert_number(scene, "categories.lock.fraction", 0.375);
    scene_destroy(scene);
}

TEST(shots_count_by_their_weight)
{
    struct scene *scene = scene_create(DEFAULTS);
    SCENE_SHOT(scene, computing(scene));
    scene->weight_ns *= 3;
    SCENE_SHOT(scene, locked_out(scene));
    assert_number(scene, "categories.lock.fraction", 0.75);
    scene_destroy(scene);
}

TEST(runs_merge_and_one_given_twice_counts_once)
{
    struct scene *scene = scene_create(DEFAULTS);
    contend(scene, 10);
    scene_begin_run(scene, "first");
    contend(scene, 10);
    scene->run.host = "other";
    scene_begin_run(scene, "second");
    contend(scene, 10);
    assert_number(scene, "shots", 20);
    assert_number(scene, "duration_s", 0.2);
    assert_number(scene, "categories.lock.threads", 6);
    assert_number(scene, "stacks.0.samples", 60);
    assert_string_equal(scene_text_at(scene, "processes.1.host"), "other");
    scene_destroy(scene);
}

TEST(a_slot_given_out_again_is_a_new_thread)
{
    struct scene *scene = scene_create(DEFAULTS);
    for (int i = 0; i < 100; i++) {
        struct sample sample = i % 2 ? computing(scene) : locked_out(scene);
        sample.repeated = true;
        scene->threads[0].tid++;
        SCENE_SHOT(scene, sample);
        scene_send(scene, (struct event){EVENT_THREAD_END, .thread = &scene->threads[0]});
    }
    assert_number(scene, "categories.lock.fraction", 0.5);
    assert_int_equal(length_at(scene, "stacks.0.threads"), 16);
    assert_true(json_is_true(json_at(scene->json, "stacks.0.more_threads")));
    scene_destroy(scene);
}

TEST(the_summary_names_the_leading_site)
{
    struct scene *scene = scene_create(DEFAULTS);
    contend(scene, 200);
    const char *text = scene_text(scene);
    assert_contains(text, "app (100): 200 shots of 8 threads in 4.0 s");
    assert_contains(text, "###############.....");
    assert_contains(text, "lock wait   75.0%  work (app.c:12) < main\n");
    assert_contains(
        text, "Threads wait for locks 75% of the active time, most in work (app.c:12) < main.\n"
              "  Otherwise those threads are mostly in compute (app.c:7) < work.\n"
              "Next: stackshot --show locks");
    assert_null(strchr(text, '\033'));
    assert_contains(scene_write(scene, "text", (struct format_style){.colour = true}), "\033[31m");
    scene_destroy(scene);
}

TEST(the_summary_fits_one_screen_with_long_names)
{
    struct scene *scene = scene_create(DEFAULTS);
    for (int i = 0; i < 40; i++) {
        AUTO_FREE char *frames = xasprintf(
            "storage::engine::Tree<std::basic_string<char, std::char_traits<char> >, "
            "std::vector<int, std::allocator<int> > >::find%d@88 < a::very::Long<int>::caller",
            i);
        SCENE_SHOT(scene, {.stack = scene_stack(scene, frames)});
    }
    assert_fits_one_screen(scene_text(scene));
    assert_contains(scene->text, "storage::engine::Tree<>::find0 (app.c:88)");
    scene_destroy(scene);
}

TEST(when_nothing_is_active_it_shows_the_waits)
{
    struct scene *scene = scene_create(DEFAULTS);
    SCENE_SHOT(scene, asleep(scene));
    assert_contains(scene_text(scene), "Nothing was active");
    assert_contains(scene->text, "sleep  rest (app.c:20) < main");
    scene_destroy(scene);
}

TEST(fraction_is_one_line_that_begins_with_the_percentage)
{
    struct estimate share;
    struct scene *scene = scene_create((struct report_options){.fraction = "Lock/Mutex"});
    assert_false(report_fraction(scene->report, &share));
    contend(scene, 50);
    const char *text = scene_text(scene);
    assert_memory_equal(text, "75.0% [", 7);
    assert_string_equal(strchr(text, '\n'), "\n");
    assert_true(report_fraction(scene->report, &share));
    assert_true(share.low < 0.75 && 0.75 < share.high);
    scene_destroy(scene);
}

TEST(precision_is_reached_with_enough_shots)
{
    struct scene *scene = scene_create((struct report_options){.precision = 0.05});
    contend(scene, 5);
    assert_false(report_is_precise(scene->report));
    contend(scene, 1000);
    assert_true(report_is_precise(scene->report));
    scene_destroy(scene);
}

static void assert_refused(struct report_options options, const char *words)
{
    struct report *report;
    assert_error(report_create(&options, NULL, 0, &report), ERROR_USAGE, words);
}

TEST(unknown_names_are_refused_with_those_that_exist)
{
    const struct format *format;
    assert_refused((struct report_options){.views = "summary,stack"}, "stacks");
    assert_refused((struct report_options){.fraction = "locks"}, "lock, spin");
    assert_refused((struct report_options){.fraction = "lock/mutx"}, "mutex");
    assert_error(format_by_name("xml", &format), ERROR_USAGE, "json");
    assert_error(format_by_path("out.xml", &format), ERROR_USAGE, ".folded");
    assert_ok(format_by_path("out.json", &format));
    assert_string_equal(format->name, "json");
}

TEST(one_shot_of_stacks_reads_like_pstack)
{
    struct scene *scene = scene_create((struct report_options){.views = "stacks"});
    SCENE_SHOT(scene, locked_out(scene), locked_out(scene),
               {.stack = scene_stack(scene, "+inner@3 < outer@9 < ...")});
    assert_contains(scene_text(scene), "2 threads: lock/mutex\n"
                                       "Threads 100 (worker), 101 (worker)\n"
                                       "  #0  libc.so.6+0x10\n"
                                       "  #1  pthread_mutex_lock (libc.so.6)\n"
                                       "  #2  work (app.c:12)\n"
                                       "  #3  main (app.c:30)\n"
                                       "\n"
                                       "Thread 102 (worker): user\n"
                                       "  #0  inner (app.c:3) [inline]\n"
                                       "  #1  outer (app.c:9)\n"
                                       "      [cut: code without unwind tables]\n");
    assert_string_equal(scene_text_at(scene, "stacks.1.ending"), "no-unwind-info");
    assert_true(json_is_false(json_at(scene->json, "stacks.1.complete")));
    assert_true(json_is_true(json_at(scene->json, "stacks.1.frames.0.inline")));
    assert_string_equal(scene_text_at(scene, "stacks.0.frames.1.module"), "libc.so.6");
    assert_contains(scene_text_at(scene, "warnings.0"), "1 of 3 stacks are cut");
    scene_destroy(scene);
}

TEST(odd_names_break_no_format)
{
    struct scene *scene = scene_create(DEFAULTS);
    SCENE_SHOT(scene, {.stack = scene_stack(scene, "f<[u8; 4]>@1 < \"q\"\\x0a")},
               {.stack = scene_stack(scene, "f<[u8; 4]>@2 < \"q\"\\x0a")}, {.stack = NULL},
               asleep(scene));
    assert_string_equal(scene_write(scene, "folded", (struct format_style){0}),
                        "\"q\"\\x0a;f<[u8: 4]> 2\n[no stack] 1\nmain;rest;nanosleep 1\n");
    assert_string_equal(scene_text_at(scene, "stacks.0.frames.1.function"), "\"q\"\\x0a");
    scene_destroy(scene);
}

TEST(a_run_without_shots_still_reports)
{
    struct scene *scene = scene_create((struct report_options){.views = "all"});
    assert_contains(scene_text(scene), "before its first shot");
    assert_int_equal(length_at(scene, "processes") + length_at(scene, "stacks"), 0);
    scene_destroy(scene);
}

TEST(nothing_is_dropped_silently)
{
    struct scene *scene = scene_create(DEFAULTS);
    struct sample stuck = {
        .state = STATE_DISK, .flags = SAMPLE_WOULD_NOT_STOP, .wchan = "nfs_wait"};
    struct sample cut = computing(scene), unknown = {.flags = SAMPLE_MODE_UNKNOWN};
    cut.flags = SAMPLE_CALL_CUT;
    stuck.syscall = "read";
    for (int i = 0; i < 100; i++) {
        SCENE_SHOT(scene, {.state = STATE_UNREADABLE}, stuck, cut, cut, unknown);
        scene_send(scene, (struct event){EVENT_WARNING, .warning = "the file is torn"});
    }
    assert_number(scene, "categories.user.fraction", 0.75);
    assert_true(number_at(scene, "categories.user.low") < 0.5);
    assert_true(number_at(scene, "categories.syscall.high") > 0.5);
    assert_int_equal(length_at(scene, "warnings"), 6);
    assert_contains(scene->text, "100 of 500 samples could not be read");
    assert_contains(scene->text, "thread 101 (worker), state D, in nfs_wait");
    assert_contains(scene->text, "could not be undone");
    scene_destroy(scene);
}

TEST(one_doubtful_sample_in_a_run_is_no_warning)
{
    struct scene *scene = scene_create(DEFAULTS);
    struct sample unknown = computing(scene);
    unknown.flags = SAMPLE_MODE_UNKNOWN;
    for (int i = 0; i < 200; i++)
        SCENE_SHOT(scene, i ? computing(scene) : unknown);
    assert_int_equal(length_at(scene, "warnings"), 0);
    assert_number(scene, "sampling.mode_unknown_samples", 1);
    scene_destroy(scene);
}

TEST(a_wait_that_was_not_read_may_be_any_wait)
{
    struct scene *scene = scene_create(DEFAULTS);
    struct sample guessed = {
        .state = STATE_SLEEPING, .syscall = "nanosleep", .flags = SAMPLE_WAIT_UNSEEN};
    for (int i = 0; i < 1000; i++)
        SCENE_SHOT(scene, computing(scene), guessed);
    assert_number(scene, "categories.user.fraction", 1);
    assert_in_range(100 * number_at(scene, "categories.user.low"), 48, 50);
    assert_true(number_at(scene, "categories.lock.high") >= 0.5);
    assert_number(scene, "categories.idle.low", 0);
    assert_number(scene, "sampling.unseen_samples", 1000);
    assert_contains(scene->text, "1000 of 2000 samples are guesses");
    scene_destroy(scene);
}

TEST(a_call_that_was_not_seen_is_neither_idle_nor_user_code)
{
    struct scene *scene = scene_create(DEFAULTS);
    for (int i = 0; i < 1000; i++)
        SCENE_SHOT(scene, computing(scene), {.flags = SAMPLE_IN_KERNEL | SAMPLE_CALL_UNSEEN});
    assert_number(scene, "categories.syscall.low", 0);
    assert_true(number_at(scene, "categories.spin.high") >= 0.5);
    assert_true(number_at(scene, "categories.user.high") < 0.55);
    assert_true(number_at(scene, "categories.idle.high") < 0.01);
    scene_destroy(scene);
}

TEST(a_threads_interval_allows_for_its_own_guesses_and_no_others)
{
    struct scene *scene = scene_create((struct report_options){.views = "threads"});
    for (int i = 0; i < 1000; i++)
        SCENE_SHOT(scene, {.flags = SAMPLE_IN_KERNEL | SAMPLE_CALL_UNSEEN}, computing(scene));
    assert_number(scene, "threads.0.categories.syscall.low", 0);
    assert_true(number_at(scene, "threads.1.categories.lock.high") < 0.01);
    scene_destroy(scene);
}

TEST(minor_spinners_are_left_to_json)
{
    struct scene *scene = scene_create((struct report_options){.views = "polls"});
    for (int i = 0; i < 100; i++) {
        const char *frames = i % 20 ? "libc.so.6|sched_yield < often@5 < main@30"
                                    : "libc.so.6|sched_yield < seldom@9 < main@31";
        SCENE_SHOT(scene, {.syscall = "sched_yield", .stack = scene_stack(scene, frames)});
    }
    assert_contains(scene_text(scene), "often");
    assert_contains(scene->text, "and 1 more");
    assert_int_equal(length_at(scene, "polls"), 2);
    scene_destroy(scene);
}

TEST(the_summary_offers_only_views_that_apply)
{
    for (int phased = 0; phased < 2; phased++) {
        struct scene *scene = scene_create(DEFAULTS);
        struct sample sample = computing(scene);
        sample.phase = phased ? "solve" : NULL;
        SCENE_SHOT(scene, sample);
        assert_contains(scene_text(scene), "Other views: trend, locks, polls, ");
        assert_int_equal(strstr(scene->text, "phases") != NULL, phased);
        scene_destroy(scene);
    }
}

TEST(a_change_of_behaviour_is_pointed_out)
{
    struct scene *scene = scene_create(DEFAULTS);
    for (int i = 0; i < 256; i++)
        SCENE_SHOT(scene, i < 128 ? computing(scene) : locked_out(scene));
    assert_contains(scene_text_at(scene, "warnings.0"), "lock wait went from 0% to 100% at 2.6 s");
    scene_destroy(scene);
}

/* Samples a thread that is always in user code for 8 s, and gives the kernel's account of it. */
static struct scene *accounted(double user_s, double system_s, double children_s)
{
    struct scene *scene = scene_create(DEFAULTS);
    for (int i = 0; i < 400; i++)
        SCENE_SHOT(scene, computing(scene));
    struct usage usage = {.process = &scene->process,
                          .wall_ns = scene->time_ns,
                          .user_ns = user_s * SECOND,
                          .system_ns = system_s * SECOND,
                          .children_ns = children_s * SECOND};
    scene_send(scene, (struct event){EVENT_USAGE, .usage = &usage});
    usage.thread = &scene->threads[0];
    usage.cpu_ns = usage.user_ns + usage.system_ns;
    scene_send(scene, (struct event){EVENT_USAGE, .usage = &usage});
    return scene;
}

TEST(disagreeing_with_the_kernel_warns_and_widens)
{
    struct scene *scene = accounted(7.8, 0.1, 0);
    assert_int_equal(length_at(scene, "warnings"), 0);
    assert_contains(scene_text(scene), "1.0 user, 0.0 system");
    scene_destroy(scene);

    scene = accounted(4, 4, 0);
    assert_contains(scene_text_at(scene, "warnings.0"), "the kernel counted 50%");
    assert_true(number_at(scene, "categories.syscall.high") >= 0.5);
    scene_destroy(scene);

    scene = accounted(6, 0, 0);
    assert_contains(scene_text_at(scene, "warnings.0"), "the kernel counted 75.0%");
    assert_true(number_at(scene, "categories.idle.high") >= 0.25);
    scene_destroy(scene);

    scene = accounted(8, 0, 20);
    assert_contains(scene_text_at(scene, "warnings.0"), "--children was not given");
    scene_destroy(scene);
}

TEST(time_that_no_sample_stands_for_is_unseen_and_held_by_the_intervals)
{
    struct scene *scene = accounted(8, 0, 0);
    struct usage ended_threads = {.process = &scene->process, .wall_ns = 1, .user_ns = 2 * SECOND};
    scene_send(scene, (struct event){EVENT_USAGE, .usage = &ended_threads});
    assert_contains(scene_text_at(scene, "warnings.0"), "2.00 s of the 10.00 s of CPU time");
    assert_true(number_at(scene, "categories.user.low") <= 0.8);
    assert_true(number_at(scene, "categories.spin.high") >= 0.2);
    assert_contains(scene_text(scene), "Unseen, and held by the intervals: 20%");
    scene_destroy(scene);
}

static struct scene *in_a_call_that_ticks_miss(unsigned flags)
{
    struct scene *scene = scene_create(DEFAULTS);
    for (int i = 0; i < 400; i++)
        SCENE_SHOT(scene, {.syscall = "getppid", .flags = flags, .stack = scene_stack(scene, "f")});
    struct usage usage = {.process = &scene->process,
                          .wall_ns = scene->time_ns,
                          .user_ns = 4 * SECOND,
                          .system_ns = 4 * SECOND};
    scene_send(scene, (struct event){EVENT_USAGE, .usage = &usage});
    return scene;
}

TEST(the_kernels_ticks_overrule_only_suspect_samples)
{
    struct scene *scene = in_a_call_that_ticks_miss(SAMPLE_IN_KERNEL | SAMPLE_INTERRUPTED);
    assert_contains(scene_text_at(scene, "warnings.0"),
                    "the kernel counted 50%; its count is taken");
    assert_true(number_at(scene, "categories.syscall.low") > 0.95);
    scene_destroy(scene);

    scene = in_a_call_that_ticks_miss(SAMPLE_IN_KERNEL | SAMPLE_INTERRUPTED | SAMPLE_REMOTE);
    assert_contains(scene_text(scene), "400 of 400 interrupts came from another CPU");
    assert_true(number_at(scene, "categories.syscall.low") <= 0.5);
    scene_destroy(scene);
}

TEST(the_kernels_count_is_left_out_of_a_run_of_a_few_ticks)
{
    for (int shots = 2; shots <= 200; shots *= 100) {
        struct scene *scene = scene_create(DEFAULTS);
        for (int i = 0; i < shots; i++)
            SCENE_SHOT(scene, computing(scene));
        struct usage usage = {.process = &scene->process, .user_ns = scene->time_ns};
        scene_send(scene, (struct event){EVENT_USAGE, .usage = &usage});
        assert_int_equal(strstr(scene_text(scene), "threads: 1.0 user") != NULL, shots == 200);
        scene_destroy(scene);
    }
}

/* When one shot in ten is late, or else comes from another CPU. */
static size_t warnings_of_hindered_workers(enum priority priority, bool late)
{
    struct scene *scene = scene_create(DEFAULTS);
    scene->run.priority = priority;
    scene_begin_run(scene, "second");
    struct sample sample = computing(scene);
    for (int i = 0; i < 100; i++) {
        scene->late = late && i % 10 == 0;
        sample.flags = SAMPLE_INTERRUPTED | (!late && i % 10 == 0 ? SAMPLE_REMOTE : 0);
        SCENE_SHOT(scene, sample);
    }
    size_t count = length_at(scene, "warnings");
    scene_destroy(scene);
    return count;
}

TEST(workers_that_cannot_preempt_draw_a_warning)
{
    for (int late = 0; late <= 1; late++) {
        assert_int_equal(warnings_of_hindered_workers(PRIORITY_ORDINARY, late), 1);
        assert_int_equal(warnings_of_hindered_workers(PRIORITY_SHORT_SLICE, late), 0);
    }
}

TEST(a_wait_under_mpi_is_spin_in_either_mode)
{
    struct scene *scene = scene_create(DEFAULTS);
    for (int i = 0; i < 400; i++)
        SCENE_SHOT(scene, {.syscall = "poll", .stack = scene_stack(scene, "poll < PMPI_Recv < f")});
    struct usage usage = {.process = &scene->process, .user_ns = SECOND, .system_ns = SECOND};
    scene_send(scene, (struct event){EVENT_USAGE, .usage = &usage});
    assert_int_equal(length_at(scene, "warnings"), 0);
    assert_true(number_at(scene, "categories.spin.low") > 0.97);
    scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_threads_dilute_nothing),
        cmocka_unit_test(shots_count_by_their_weight),
        cmocka_unit_test(runs_merge_and_one_given_twice_counts_once),
        cmocka_unit_test(a_slot_given_out_again_is_a_new_thread),
        cmocka_unit_test(the_summary_names_the_leading_site),
        cmocka_unit_test(the_summary_fits_one_screen_with_long_names),
        cmocka_unit_test(when_nothing_is_active_it_shows_the_waits),
        cmocka_unit_test(fraction_is_one_line_that_begins_with_the_percentage),
        cmocka_unit_test(precision_is_reached_with_enough_shots),
        cmocka_unit_test(unknown_names_are_refused_with_those_that_exist),
        cmocka_unit_test(one_shot_of_stacks_reads_like_pstack),
        cmocka_unit_test(odd_names_break_no_format),
        cmocka_unit_test(a_run_without_shots_still_reports),
        cmocka_unit_test(nothing_is_dropped_silently),
        cmocka_unit_test(one_doubtful_sample_in_a_run_is_no_warning),
        cmocka_unit_test(a_wait_that_was_not_read_may_be_any_wait),
        cmocka_unit_test(a_call_that_was_not_seen_is_neither_idle_nor_user_code),
        cmocka_unit_test(a_threads_interval_allows_for_its_own_guesses_and_no_others),
        cmocka_unit_test(minor_spinners_are_left_to_json),
        cmocka_unit_test(the_summary_offers_only_views_that_apply),
        cmocka_unit_test(a_change_of_behaviour_is_pointed_out),
        cmocka_unit_test(disagreeing_with_the_kernel_warns_and_widens),
        cmocka_unit_test(time_that_no_sample_stands_for_is_unseen_and_held_by_the_intervals),
        cmocka_unit_test(the_kernels_ticks_overrule_only_suspect_samples),
        cmocka_unit_test(the_kernels_count_is_left_out_of_a_run_of_a_few_ticks),
        cmocka_unit_test(workers_that_cannot_preempt_draw_a_warning),
        cmocka_unit_test(a_wait_under_mpi_is_spin_in_either_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
