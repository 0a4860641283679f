/* Snapshots spread over a long job: grouping, weights, the coverage of intervals, the trend. */
#include "tests/unit/support/scene.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#include <math.h>

#define EPOCH (INT64_C(1700000000) * SECOND)
#define PERIOD (600 * SECOND)

static const char *const hosts[] = {"n0", "n1", "n2", "n3", "n4", "n5", "n6", "n7"};

static struct sample sample_of(struct scene *scene, bool locked)
{
    if (!locked)
        return (struct sample){.stack = scene_stack(scene, "solve@5 < main@9")};
    return (struct sample){
        .state = STATE_SLEEPING,
        .flags = SAMPLE_IN_KERNEL,
        .syscall = "futex",
        .timeout_ns = TIMEOUT_NONE,
        .stack = scene_stack(scene, "libc.so.6|__lll_lock_wait < libc.so.6|pthread_mutex_lock < "
                                    "post@7 < main@9")};
}

static void begin_at(struct scene *scene, int64_t time_ns, unsigned node)
{
    scene_end_run(scene);
    AUTO_FREE char *id = xasprintf("%zu", table_count(&scene->strings));
    scene->run.start_unix_ns = EPOCH + time_ns;
    scene->run.host = hosts[node];
    scene_begin_run(scene, table_intern(&scene->strings, id));
}

/* Of every ten shots, `tenths` find the one thread waiting for a lock. */
static void shoot(struct scene *scene, int shots, int tenths)
{
    for (int i = 0; i < shots; i++)
        SCENE_SHOT(scene, sample_of(scene, i % 10 < tenths));
}

static double number_at(struct scene *scene, const char *path)
{
    return json_number_value(json_at(scene->json ? scene->json : scene_json(scene), path));
}

static size_t length_at(struct scene *scene, const char *path)
{
    return json_array_size(json_at(scene->json ? scene->json : scene_json(scene), path));
}

static double width_at(struct scene *scene, const char *path)
{
    AUTO_FREE char *low = xasprintf("%s.low", path), *high = xasprintf("%s.high", path);
    return number_at(scene, high) - number_at(scene, low);
}

static struct scene *create(const char *names)
{
    return scene_create((struct report_options){.views = names});
}

/* Two phases on eight nodes that start seconds apart, given by time or by node. */
static void check_two_phases(bool by_node)
{
    struct scene *scene = create(NULL);
    for (int i = 0; i < 16; i++) {
        int phase = by_node ? i % 2 : i / 8, node = by_node ? i / 2 : i % 8;
        begin_at(scene, phase * PERIOD + 3 * SECOND * node, node);
        shoot(scene, 100, phase ? 9 : 1);
    }
    assert_int_equal(number_at(scene, "snapshots"), 2);
    assert_float_equal(number_at(scene, "categories.lock.fraction"), 0.5, 1e-6);
    assert_float_equal(number_at(scene, "categories.lock.threads"), 4, 1e-6);
    assert_true(width_at(scene, "categories.lock") > 0.7);
    assert_true(width_at(scene, "sites.0.share") > 0.7);
    assert_true(width_at(scene, "processes.3.categories.lock") > 0.7);
    scene_destroy(scene);
}

TEST(two_phases_give_a_wide_interval_however_many_nodes_saw_them)
{
    check_two_phases(false);
    check_two_phases(true);
}

TEST(one_snapshot_of_many_nodes_keeps_the_interval_of_its_shots)
{
    struct scene *scene = create(NULL);
    for (int node = 0; node < 8; node++) {
        begin_at(scene, node * SECOND, node);
        shoot(scene, 100, 3);
    }
    assert_int_equal(number_at(scene, "snapshots"), 1);
    assert_true(width_at(scene, "categories.lock") < 0.08);
    scene_destroy(scene);
}

TEST(a_rate_carries_no_weight_and_a_length_does)
{
    struct scene *scene = create(NULL);
    begin_at(scene, 0, 0);
    shoot(scene, 50, 10);
    begin_at(scene, PERIOD, 0);
    scene->weight_ns = SCENE_PERIOD / 10;
    shoot(scene, 500, 0);
    assert_float_equal(number_at(scene, "categories.lock.fraction"), 0.5, 1e-6);
    assert_int_equal(length_at(scene, "warnings"), 0);
    begin_at(scene, 2 * PERIOD, 0);
    shoot(scene, 4000, 0);
    assert_contains(scene_text(scene), "longest snapshot watched for 8.0 s");
    scene_json(scene);
    assert_float_equal(number_at(scene, "categories.lock.fraction"), 0.1, 1e-6);
    scene_destroy(scene);
}

TEST(two_samplers_on_one_process_do_not_double_its_threads)
{
    struct scene *scene = create(NULL);
    for (int i = 0; i < 2; i++) {
        begin_at(scene, i * SECOND / 10, 0);
        shoot(scene, 50, 10);
    }
    assert_float_equal(number_at(scene, "categories.lock.threads"), 1, 1e-6);
    scene_destroy(scene);
}

TEST(a_pid_that_is_given_out_again_is_another_process)
{
    struct scene *scene = create(NULL);
    for (int i = 0; i < 2; i++) {
        begin_at(scene, i * PERIOD, 0);
        scene->process.start_ticks = 1000 + i;
        shoot(scene, 50, 10 * i);
    }
    assert_float_equal(number_at(scene, "processes.0.categories.lock.fraction"), 0, 1e-6);
    assert_float_equal(number_at(scene, "processes.1.categories.lock.fraction"), 1, 1e-6);
    scene_destroy(scene);
}

/* All nodes are in one phase at a time: a rare one with the share `rare`, or the usual one. */
struct job {
    double chance, rare, usual;
};

/* The sums alone, without a report around them, so that there is time for many trials. */
static struct estimate simulate(struct seeded *random, struct job job, int count, int nodes)
{
    struct snapshots snapshots = {0};
    struct scope scope = {.series = &snapshots.series};
    struct share share = {0};
    for (int snapshot = 0; snapshot < count; snapshot++) {
        double level = seeded_chance(random, job.chance) ? job.rare : job.usual;
        for (int node = 0; node < nodes; node++) {
            struct run run = {.host = hosts[node],
                              .start_unix_ns = snapshot * PERIOD + node * SECOND};
            snapshots_begin_run(&snapshots);
            for (int i = 0; i < 10; i++) {
                snapshots_add_shot(&snapshots, &run,
                                   &(struct shot){i * SCENE_PERIOD, .weight_ns = SCENE_PERIOD});
                scope_enter_shot(&scope, scope.shot + 1, 1);
                scope_add(&scope, true);
                if (seeded_chance(random, level))
                    share_add(&share, &scope, true);
            }
        }
    }
    struct warnings warnings = {0};
    snapshots_finish(&snapshots, &warnings);
    struct estimate estimate = share_estimate(&share, &scope, BASIS_ACTIVE, 0.95);
    warnings_deinit(&warnings);
    snapshots_deinit(&snapshots);
    return estimate;
}

TEST(intervals_cover_the_share_of_the_whole_job)
{
    enum {
        TRIALS = 400
    };
    static const struct job jobs[] = {{0.5, 0.9, 0.1}, {0.2, 1, 0}, {0.1, 0.9, 0.2}, {0, 0, 0.3}};
    static const int counts[] = {2, 5, 20, 60};
    struct seeded random = {6};
    for (size_t j = 0; j < ARRAY_LENGTH(jobs); j++) {
        double truth = jobs[j].chance * jobs[j].rare + (1 - jobs[j].chance) * jobs[j].usual;
        for (size_t c = 0; c < ARRAY_LENGTH(counts); c++) {
            int covered = 0;
            double width = 0;
            for (int trial = 0; trial < TRIALS; trial++) {
                struct estimate estimate = simulate(&random, jobs[j], counts[c], 4);
                covered += estimate.low <= truth && truth <= estimate.high;
                width += (estimate.high - estimate.low) / TRIALS;
            }
            print_message("job %zu, %2d snapshots: %5.1f%% covered, %4.1f points wide\n", j,
                          counts[c], 100.0 * covered / TRIALS, 100 * width);
            assert_true(covered >= 0.92 * TRIALS);
            assert_true(jobs[j].chance > 0 || counts[c] < 60 || width < 0.06);
        }
    }
}

TEST(the_trend_marks_each_change_among_many_snapshots)
{
    struct scene *scene = create("trend");
    for (int i = 0; i < 3000; i++) {
        begin_at(scene, i * PERIOD, 0);
        shoot(scene, 10, i < 1000 ? 1 : i < 2200 ? 5 : 9);
    }
    assert_in_range(length_at(scene, "trend"), 12, 30);
    assert_int_equal(length_at(scene, "changes"), 2);
    assert_float_equal(number_at(scene, "changes.0.after_s") / 600, 1000, 10);
    assert_float_equal(number_at(scene, "changes.1.after_s") / 600, 2200, 10);
    assert_float_equal(number_at(scene, "changes.1.to"), 0.9, 0.02);
    assert_float_equal(number_at(scene, "trend.0.categories.lock.fraction"), 0.1, 1e-6);
    scene_destroy(scene);
}

TEST(the_trend_marks_a_change_among_few_snapshots_and_within_one_run)
{
    for (int runs = 0; runs < 2; runs++) {
        struct scene *scene = create("trend");
        for (int i = 0; i < 6; i++) {
            if (runs || !i)
                begin_at(scene, i * PERIOD, 0);
            shoot(scene, 500, i < 4 ? 1 : 8);
        }
        assert_int_equal(length_at(scene, "changes"), 1);
        assert_float_equal(number_at(scene, "changes.0.after_s"), runs ? 2400 : 40, 1);
        assert_contains(scene_text(scene), "lock wait went from 10% to 80%");
        scene_destroy(scene);
    }
}

TEST(the_trend_of_a_steady_job_has_no_marks)
{
    struct seeded random = {1};
    for (int trial = 0; trial < 40; trial++) {
        struct scene *scene = create("trend");
        for (int i = 0; i <= 3 * trial; i++) {
            begin_at(scene, i * PERIOD, 0);
            for (int shot = 0; shot < (trial ? 50 : 5000); shot++)
                SCENE_SHOT(scene, sample_of(scene, seeded_chance(&random, 0.4)));
        }
        assert_int_equal(length_at(scene, "changes"), 0);
        scene_destroy(scene);
    }
}

TEST(jobs_are_told_apart)
{
    struct scene *scene = create("summary,jobs");
    for (int i = 0; i < 4; i++) {
        begin_at(scene, i * PERIOD, 0);
        scene->process.start_ticks = i % 2;
        scene->process.job = i % 2 ? "12" : "11";
        shoot(scene, 50, i % 2 ? 8 : 1);
    }
    assert_float_equal(number_at(scene, "jobs.0.categories.lock.fraction"), 0.1, 1e-6);
    assert_float_equal(number_at(scene, "jobs.1.categories.lock.fraction"), 0.8, 1e-6);
    assert_contains(scene_text(scene), "2 jobs are merged: 11 (app), 12 (app)");
    scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_phases_give_a_wide_interval_however_many_nodes_saw_them),
        cmocka_unit_test(one_snapshot_of_many_nodes_keeps_the_interval_of_its_shots),
        cmocka_unit_test(a_rate_carries_no_weight_and_a_length_does),
        cmocka_unit_test(two_samplers_on_one_process_do_not_double_its_threads),
        cmocka_unit_test(a_pid_that_is_given_out_again_is_another_process),
        cmocka_unit_test(intervals_cover_the_share_of_the_whole_job),
        cmocka_unit_test(the_trend_marks_each_change_among_many_snapshots),
        cmocka_unit_test(the_trend_marks_a_change_among_few_snapshots_and_within_one_run),
        cmocka_unit_test(the_trend_of_a_steady_job_has_no_marks),
        cmocka_unit_test(jobs_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
