/* The functions, tree and threads views, and the filters, on runs whose every sample is known. */
#include "aggregate/views/fit.h"
#include "aggregate/views/threads/thread_stats.h"
#include "base/text.h"
#include "tests/unit/support/scene.h"
#include "tests/unit/support/unit.h"

#include <string.h>

#define SCENE(...) scene_create((struct report_options){__VA_ARGS__})
#define RUNS(frames) ((struct sample){.stack = scene_stack(scene, (frames))})
#define BLOCKS(call, frames)                  \
    ((struct sample){.state = STATE_SLEEPING, \
                     .syscall = (call),       \
                     .arguments = {1, 0, 2},  \
                     .stack = scene_stack(scene, (frames))})
#define NOON (INT64_C(1740830400) * SECOND) /* 2025-03-01T12:00:00Z */

static json_t *row_with(struct scene *scene, const char *table, const char *key, const char *text)
{
    json_t *rows = json_at(scene_json(scene), table);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *found = json_string_value(json_at(json_array_get(rows, i), key));
        if (found && !strcmp(found, text))
            return json_array_get(rows, i);
    }
    fail_msg("no %s in %s", text, scene->text);
    return NULL;
}

#define assert_at(value, path, expected) \
    assert_float_equal(json_number_value(json_at((value), (path))), (expected), 1e-6)
#define assert_rows(scene, table, count) \
    assert_int_equal(json_array_size(json_at(scene_json(scene), (table))), (count))

static void assert_fits(const char *text, int most_lines)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest; most_lines--)
        if (fit_width(strsep(&rest, "\n")) > 80 || most_lines < 0)
            fail_msg("too large:\n%s", text);
}

static struct scene *with_mixed_work(struct scene *scene)
{
    for (int i = 0; i < 10; i++)
        SCENE_SHOT(scene, RUNS("walk@5 < walk@6 < walk@6 < main@30"), RUNS("walk@7 < main@30"),
                   BLOCKS("futex", "libc.so.6|pthread_mutex_lock < walk@8 < main@30"),
                   (struct sample){0}, BLOCKS("nanosleep", "rest@20 < main@31"));
    return scene;
}

TEST(a_recursive_function_counts_once_in_its_total)
{
    struct scene *scene = with_mixed_work(SCENE(.views = "functions"));
    json_t *walk = row_with(scene, "functions", "function", "walk");
    assert_at(walk, "self.fraction", 0.5);
    assert_at(walk, "total.fraction", 0.75);
    assert_at(walk, "self_categories.lock.fraction", 0);
    assert_at(walk, "total_categories.lock.fraction", 0.25);
    assert_at(walk, "total_categories.user.fraction", 0.5);
    assert_at(row_with(scene, "functions", "function", "[no stack]"), "self.fraction", 0.25);
    assert_null(strstr(scene_text(scene), "rest"));
    scene_destroy(scene);
}

TEST(functions_count_by_line_or_module_and_with_idle)
{
    struct scene *scene = with_mixed_work(SCENE(.views = "functions", .by = GRAIN_LINE));
    assert_contains(scene_text(scene), "25.0%  walk (app.c:6)");
    scene_destroy(scene);
    scene = with_mixed_work(SCENE(.views = "functions", .by = GRAIN_MODULE, .include_idle = true));
    json_t *app = row_with(scene, "functions", "module", "app");
    assert_at(app, "self.fraction", 0.6);
    assert_at(app, "total.fraction", 0.8);
    assert_at(app, "total_categories.idle.fraction", 0.2);
    scene_destroy(scene);
}

TEST(code_that_only_waits_is_still_listed)
{
    struct scene *scene = SCENE(.views = "functions,tree");
    SCENE_SHOT(scene, BLOCKS("nanosleep", "rest < main"));
    assert_at(row_with(scene, "functions", "function", "rest"), "self.fraction", 1);
    assert_contains(scene_text(scene), "as shares of all thread time");
    scene_destroy(scene);
}

TEST(the_tree_goes_down_or_up)
{
    struct scene *scene = with_mixed_work(SCENE(.views = "tree"));
    json_t *walk = row_with(scene, "tree", "function", "walk");
    assert_at(walk, "depth", 1);
    assert_at(walk, "total.fraction", 0.75);
    assert_at(walk, "self.fraction", 0.5);
    assert_at(row_with(scene, "tree", "function", "pthread_mutex_lock"), "parent", 1);
    assert_contains(scene_text(scene), "50.0%   walk [recursive]");
    scene_destroy(scene);
    scene = with_mixed_work(SCENE(.views = "tree", .invert = true));
    assert_at(scene_json(scene), "tree.0.total.fraction", 0.5);
    assert_string_equal(json_string_value(json_at(scene->json, "tree.1.function")), "main");
    scene_destroy(scene);
}

/* `period` functions call one another in turn. */
static char *deep_stack(int depth, int period)
{
    char *frames = xstrdup("leaf");
    for (int i = depth; i-- > 0;) {
        AUTO_FREE char *name = xasprintf("a_rather_long_namespace::function_%d", i % period);
        text_append(&frames, " < ", name);
    }
    return frames;
}

TEST(deep_stacks_and_small_branches_fit_a_screen)
{
    struct scene *scene = SCENE(.views = "tree");
    AUTO_FREE char *cycle = deep_stack(999, 3);
    SCENE_SHOT(scene, RUNS(cycle));
    assert_rows(scene, "tree", 4);
    scene_destroy(scene);

    scene = SCENE(.views = "tree");
    AUTO_FREE char *chain = deep_stack(1000, 1000);
    for (int i = 0; i < 100; i++) {
        AUTO_FREE char *small = xasprintf("small_%d < ...", i);
        SCENE_SHOT(scene, RUNS(chain), RUNS(small));
    }
    assert_at(row_with(scene, "tree", "function", "leaf"), "depth", 1000);
    assert_contains(scene_text(scene), "[992 more calls]");
    assert_contains(scene->text, "[callers unknown]");
    assert_contains(scene->text, "[100 small: 50.0%]");
    assert_fits(scene->text, 24);
    scene_destroy(scene);
}

TEST(threads_have_their_own_shares_and_form_pools)
{
    struct scene *scene = SCENE(.views = "threads");
    const char *names[] = {"io-9", "io-10", "app", "app", "app"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        scene->threads[i].name = names[i];
    struct sample io = RUNS("pump < libc.so.6|start_thread");
    struct sample serving = RUNS("query < serve < libc.so.6|?? < libc.so.6|??");
    struct sample resting = BLOCKS("nanosleep", "pump < libc.so.6|start_thread");
    for (int i = 0; i < 8; i++)
        SCENE_SHOT(scene, io, i % 4 ? resting : io, serving, serving, RUNS("main < _start"));
    struct usage usage = {&scene->process,      &scene->threads[1],      .wall_ns = SECOND,
                          .cpu_ns = SECOND / 4, .queued_ns = SECOND / 8, .migrations = 3};
    scene_send(scene, (struct event){EVENT_USAGE, .usage = &usage});
    json_t *thread = row_with(scene, "threads", "name", "io-10");
    assert_at(thread, "categories.user.fraction", 0.25);
    assert_at(thread, "categories.idle.fraction", 0.75);
    assert_at(thread, "cpu_s", 0.25);
    assert_at(thread, "preempted_s", 0.125);
    assert_true(json_is_null(json_at(row_with(scene, "threads", "name", "io-9"), "cpu_s")));
    json_t *pool = row_with(scene, "pools", "name", "io-*");
    assert_at(pool, "categories.user.fraction", 0.625);
    assert_at(pool, "migrations", 3);
    assert_at(row_with(scene, "pools", "entry", "serve"), "members", 2);
    assert_rows(scene, "pools", 3);
    assert_fits(scene_text(scene), 40);
    scene_destroy(scene);
}

TEST(threads_that_come_and_go_are_bounded_and_all_in_their_pool)
{
    struct scene *scene = SCENE(.views = "threads");
    int count = 2 * MOST_THREADS_KEPT + 10;
    for (int i = 0; i < count; i++) {
        scene->threads[0].tid = 200 + i % 7;
        SCENE_SHOT(scene, i == 3000 ? RUNS("job") : BLOCKS("nanosleep", "job"));
        scene_send(scene, (struct event){EVENT_THREAD_END, .thread = &scene->threads[0]});
    }
    assert_rows(scene, "threads", MOST_THREADS_KEPT + 10);
    assert_at(scene->json, "threads.0.categories.user.fraction", 1);
    assert_at(scene->json, "pools.0.members", count);
    assert_at(scene->json, "pools.0.categories.idle.samples", count - 1);
    assert_contains(scene->text, "count only in their pools");
    scene_destroy(scene);
}

/* Three snapshots of two ranks, an hour apart. Rank R of snapshot S works in function sSrR. */
static struct scene *with_snapshots(struct scene *scene)
{
    static const char *const ids[] = {"s0r0", "s0r1", "s1r0", "s1r1", "s2r0", "s2r1"};
    for (int i = 0; i < 6; i++) {
        scene->process.pid = 100 + (scene->process.rank = i % 2);
        scene->run.start_unix_ns = NOON + SECOND * 3600 * (i / 2);
        scene_begin_run(scene, ids[i]);
        for (int shot = 0; shot < 5; shot++)
            SCENE_SHOT(scene, RUNS(ids[i]));
    }
    return scene;
}

TEST(ranks_and_clock_times_pick_among_snapshots)
{
    struct scene *scene = with_snapshots(
        SCENE(.views = "threads", .filters = {[FILTER_RANK] = "1-3,9",
                                              [FILTER_FROM] = "2025-03-01T14:30+02:00",
                                              [FILTER_TO] = "2025-03-01 13:30:00Z"}));
    assert_string_equal(scene_write(scene, "folded", (struct format_style){0}), "s1r1 5\n");
    assert_rows(scene, "processes", 1);
    assert_at(scene->json, "sampling.runs", 2);
    assert_at(scene->json, "duration_s", 0.1);
    assert_at(scene->json, "categories.user.threads", 1);
    assert_at(scene->json, "filters.passed.fraction", 0.5);
    scene_destroy(scene);
    scene = with_snapshots(SCENE(.views = "threads"));
    assert_rows(scene, "threads", 2);
    scene_destroy(scene);
}

TEST(within_takes_short_names_and_owns_up_to_cut_stacks)
{
    struct scene *scene = SCENE(.filters = {[FILTER_WITHIN] = "step"});
    SCENE_SHOT(scene, RUNS("add < grid::Solver::step < main"), RUNS("tail < main=step"),
               RUNS("misstep < main"), RUNS("run<a::step> < main"), RUNS("add < ..."));
    assert_at(scene_json(scene), "categories.user.samples", 2);
    assert_contains(scene->text, "may be within step");
    scene_destroy(scene);
}

TEST(a_repeated_sample_that_enters_the_window_is_counted)
{
    struct scene *scene = SCENE(.views = "all", .filters = {[FILTER_FROM] = "50ms"});
    struct sample sample = RUNS("work");
    for (int i = 0; i < 10; i++, sample.repeated = true)
        SCENE_SHOT(scene, sample);
    assert_at(scene_json(scene), "stacks.0.samples", 7);
    scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recursive_function_counts_once_in_its_total),
        cmocka_unit_test(functions_count_by_line_or_module_and_with_idle),
        cmocka_unit_test(code_that_only_waits_is_still_listed),
        cmocka_unit_test(the_tree_goes_down_or_up),
        cmocka_unit_test(deep_stacks_and_small_branches_fit_a_screen),
        cmocka_unit_test(threads_have_their_own_shares_and_form_pools),
        cmocka_unit_test(threads_that_come_and_go_are_bounded_and_all_in_their_pool),
        cmocka_unit_test(ranks_and_clock_times_pick_among_snapshots),
        cmocka_unit_test(within_takes_short_names_and_owns_up_to_cut_stacks),
        cmocka_unit_test(a_repeated_sample_that_enters_the_window_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
