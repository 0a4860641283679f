/* Comparisons and phases on made-up runs. Prints the table of simulations in docs/comparing.md. */
#include "aggregate/stats/difference.h"
#include "base/limits.h"
#include "base/text.h"
#include "tests/unit/support/scene.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#include <string.h>

#define PAIRS 100
#define SHOTS 200
#define THREADS 4
#define FUNCTIONS 40
#define WAITING "libc.so.6|pthread_mutex_lock < book@8 < main@30"

#define assert_at(value, path, expected) \
    assert_float_equal(json_number_value(json_at((value), (path))), (expected), 1e-6)

/* The scene feeds the baseline until end_baseline is given what this returns. */
static struct report *begin_baseline(struct scene *scene)
{
    struct report *report = scene->report;
    scene_end_run(scene);
    scene->report = report_baseline(report);
    scene_begin_run(scene, "before");
    return report;
}

static void end_baseline(struct scene *scene, struct report *report)
{
    scene_end_run(scene);
    scene->report = report;
    scene_begin_run(scene, "after");
}

static struct sample waits(struct scene *scene)
{
    return (struct sample){.state = STATE_SLEEPING,
                           .syscall = "futex",
                           .arguments = {1, 0, 2},
                           .stack = scene_stack(scene, WAITING)};
}

/* Newcombe (1998), example (a): 56/70 less 48/80, from their Wilson intervals. */
TEST(the_interval_is_newcombes)
{
    struct difference found = difference_between((struct estimate){0.6, 0.4905, .high = 0.7004},
                                                 (struct estimate){0.8, 0.6918, .high = 0.8770});
    assert_float_equal(found.low, 0.0524, 2e-4);
    assert_float_equal(found.high, 0.3339, 2e-4);
    assert_true(found.beyond_noise);
}

TEST(less_than_a_point_is_never_marked)
{
    assert_false(difference_between((struct estimate){0.5, 0.4999, .high = 0.5001},
                                    (struct estimate){0.505, 0.5049, .high = 0.5051})
                     .beyond_noise);
}

static void simulate(struct scene *scene, struct seeded *random, double lock, bool in_step)
{
    struct sample states[FUNCTIONS + 1] = {[FUNCTIONS] = waits(scene)}, samples[THREADS];
    for (int i = 0; i < FUNCTIONS; i++) {
        AUTO_FREE char *frames = xasprintf("leaf%d < part%d < main", i, i % 5);
        states[i].stack = scene_stack(scene, frames);
    }
    for (int shot = 0; shot < SHOTS; shot++) {
        for (int i = 0; i < THREADS; i++) {
            uint32_t function = seeded_below(random, 1 + seeded_below(random, FUNCTIONS));
            samples[i] = in_step && i ? samples[0]
                                      : states[seeded_chance(random, lock) ? FUNCTIONS : function];
        }
        scene_shot(scene, samples, THREADS);
    }
}

/* The share of pairs of runs in which anything at all is marked. */
static double marked(double before, double after, bool in_step, int pairs)
{
    struct seeded random = {1};
    int count = 0;
    for (int i = 0; i < pairs; i++) {
        struct scene *scene = scene_create((struct report_options){.baseline = "old"});
        struct report *report = begin_baseline(scene);
        simulate(scene, &random, before, in_step);
        end_baseline(scene, report);
        simulate(scene, &random, after, in_step);
        count += !text_starts_with(scene_text(scene), "No difference beyond noise.");
        scene_destroy(scene);
    }
    print_message("lock wait %.0f%% to %.0f%%, threads %s: marked in %d of %d pairs\n",
                  100 * before, 100 * after, in_step ? "in step" : "independent", count, pairs);
    return (double)count / pairs;
}

TEST(two_runs_of_one_program_seldom_differ)
{
    assert_true(marked(0.3, 0.3, false, PAIRS) <= 0.05);
    assert_true(marked(0.3, 0.3, true, PAIRS) <= 0.05);
}

TEST(a_real_change_shows)
{
    assert_true(marked(0.3, 0.2, false, PAIRS / 4) >= 0.8);
    assert_true(marked(0.3, 0.1, true, PAIRS / 4) >= 0.8);
}

TEST(against_a_run_that_only_waits_both_are_of_all_thread_time)
{
    struct scene *scene = scene_create((struct report_options){.baseline = "old"});
    struct sample sleeps = {.state = STATE_SLEEPING, .syscall = "nanosleep"};
    struct report *report = begin_baseline(scene);
    for (int i = 0; i < 50; i++)
        SCENE_SHOT(scene, waits(scene), sleeps);
    end_baseline(scene, report);
    for (int i = 0; i < 50; i++)
        SCENE_SHOT(scene, sleeps, sleeps);
    assert_contains(scene_text(scene), "Lock wait fell from 50.0% to 0.0% of all thread time.");
    assert_at(scene_json(scene), "diff_locks.0.difference.fraction", -0.5);
    scene_destroy(scene);
}

TEST(a_wait_that_moves_to_another_lock_has_not_fallen)
{
    struct scene *scene = scene_create((struct report_options){.baseline = "old"});
    struct sample works = {.stack = scene_stack(scene, "parse < main")}, other = waits(scene);
    other.stack = scene_stack(scene, "syscall < Gate::lock < serve < main");
    struct report *report = begin_baseline(scene);
    for (int i = 0; i < 50; i++)
        SCENE_SHOT(scene, waits(scene), works);
    end_baseline(scene, report);
    for (int i = 0; i < 50; i++)
        SCENE_SHOT(scene, other, works);
    assert_contains(scene_text(scene), "Lock wait is about the same, 50.0% and now 50.0%");
    scene_destroy(scene);
}

TEST(elapsed_time_counts_a_process_once_however_many_threads_it_has)
{
    struct scene *scene = scene_create((struct report_options){.views = "phases"});
    struct sample reads = {.stack = scene_stack(scene, "parse < main"), .phase = "read"};
    struct sample solves = waits(scene);
    solves.phase = "solve";
    for (int i = 0; i < 30; i++)
        SCENE_SHOT(scene, reads);
    for (int i = 0; i < 10; i++)
        SCENE_SHOT(scene, solves, solves, solves);
    json_t *phases = json_at(scene_json(scene), "phases");
    assert_at(phases, "0.elapsed.fraction", 0.75);
    assert_at(phases, "0.share.fraction", 0.5);
    assert_at(phases, "0.categories.user.fraction", 1);
    assert_at(phases, "1.categories.lock.fraction", 1);
    scene_destroy(scene);
}

TEST(phases_past_the_limit_count_as_one)
{
    struct scene *scene = scene_create((struct report_options){.views = "phases"});
    for (int i = 0; i < 2 * LIMIT_PHASES; i++) {
        AUTO_FREE char *name = xasprintf("step %d", i);
        SCENE_SHOT(scene, (struct sample){.phase = table_intern(&scene->strings, name)});
    }
    json_t *first = json_at(scene_json(scene), "phases.0");
    assert_string_equal(json_string_value(json_at(first, "phase")), OTHER_PHASES);
    assert_at(first, "elapsed.fraction", 0.5);
    scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_is_newcombes),
        cmocka_unit_test(less_than_a_point_is_never_marked),
        cmocka_unit_test(two_runs_of_one_program_seldom_differ),
        cmocka_unit_test(a_real_change_shows),
        cmocka_unit_test(against_a_run_that_only_waits_both_are_of_all_thread_time),
        cmocka_unit_test(a_wait_that_moves_to_another_lock_has_not_fallen),
        cmocka_unit_test(elapsed_time_counts_a_process_once_however_many_threads_it_has),
        cmocka_unit_test(phases_past_the_limit_count_as_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
