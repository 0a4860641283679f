/* What changed between a job's snapshots. Prints the simulations in docs/comparing.md. */
#include "tests/unit/support/made_job.h"
#include "tests/unit/support/unit.h"

#include <string.h>

#define REDUCE "libmpi.so.40|PMPI_Allreduce < step@10 < main@3"
#define DYNAMICS "dynamics@20 < main@4"
#define CHEMISTRY "chemistry@30 < main@5"
#define SNAPSHOT 50
#define JOBS 100

static void place(struct made_rank *rank, const char *other, double share)
{
    rank->other_frames = other;
    rank->other_share = share;
}

/* The baseline is the first `count` snapshots. The caller frees the options' texts. */
static struct report_options comparing(int count)
{
    char *end = window_clock_text(JOB_START + 10 * MINUTE * count);
    return (struct report_options){.baseline = end, .baseline_period.to = end};
}

static void take(struct made_job *job, int count)
{
    for (int i = 0; i < count; i++)
        made_job_sample(job, job->runs * (10 * MINUTE), SNAPSHOT);
}

TEST(a_new_routine_is_named_however_many_snapshots_there_are)
{
    static const int counts[] = {1, 2, 3, 5, 9, 40};
    for (size_t i = 0; i < ARRAY_LENGTH(counts); i++) {
        struct made_job job;
        struct report_options options = comparing(counts[i]);
        made_job_init(&job, options, DYNAMICS);
        take(&job, counts[i]);
        for (int rank = 0; rank < JOB_RANKS; rank++)
            place(&job.ranks[rank], CHEMISTRY, 0.3);
        take(&job, counts[i]);
        const char *text = scene_text(job.scene);
        assert_contains(text, "chemistry");
        assert_null(strstr(text, "No difference"));
        assert_null(strstr(text, "both sides"));
        assert_true(made_job_number(&job, "diff_functions.0.listed"));
        assert_int_equal(made_job_number(&job, "diff_functions.0.beyond_noise"),
                         counts[i] == 1 || counts[i] >= 9);
        scene_destroy(job.scene);
        period_deinit(&options.baseline_period);
    }
}

static void take_with_phases(struct made_job *job, int count, double chance)
{
    for (int i = 0; i < count; i++) {
        double share = seeded_chance(&job->random, chance) ? 0.9 : 0.1;
        for (int rank = 0; rank < JOB_RANKS; rank++)
            place(&job->ranks[rank], CHEMISTRY, share);
        take(job, 1);
    }
}

TEST(the_phases_of_a_steady_job_are_seldom_marked)
{
    static const int counts[] = {2, 9, 20};
    for (size_t i = 0; i < ARRAY_LENGTH(counts); i++) {
        int marked = 0;
        for (int seed = 0; seed < JOBS; seed++) {
            struct made_job job;
            struct report_options options = comparing(counts[i]);
            made_job_init(&job, options, DYNAMICS);
            job.random = (struct seeded){seed};
            take_with_phases(&job, 2 * counts[i], seed % 2 ? 0.5 : 0.2);
            marked += made_job_number(&job, "diff_functions.0.beyond_noise") > 0;
            scene_destroy(job.scene);
            period_deinit(&options.baseline_period);
        }
        print_message("%d snapshots a side: marked in %d of %d jobs\n", counts[i], marked, JOBS);
        assert_true(marked <= JOBS / 20);
    }
}

static void make_rank_1_slow(struct made_job *job)
{
    for (int rank = 0; rank < JOB_RANKS; rank++)
        place(&job->ranks[rank], rank == 1 ? CHEMISTRY : REDUCE, 0.56);
}

TEST(a_straggler_is_named_however_many_snapshots_there_are)
{
    struct made_job job;
    made_job_init(&job, (struct report_options){.views = "ranks"}, DYNAMICS);
    make_rank_1_slow(&job);
    for (int i = 0; i < 20; i++) {
        take(&job, 1);
        assert_string_equal(made_job_text(&job, "rank_outliers.0.ranks"), "[1]");
    }
    scene_destroy(job.scene);
}

TEST(a_rank_that_was_seen_in_other_phases_is_no_straggler)
{
    struct made_job job;
    made_job_init(&job, (struct report_options){.views = "ranks"}, DYNAMICS);
    for (int i = 0; i < 20; i++) {
        for (int rank = 0; rank < JOB_RANKS; rank++)
            place(&job.ranks[rank], REDUCE, i % 2 ? 0.9 : 0.1);
        job.ranks[1].unsampled = i % 2;
        take(&job, 1);
    }
    assert_int_equal(made_job_length(&job, "rank_outliers"), 0);
    scene_destroy(job.scene);
}

TEST(the_trend_follows_functions_ranks_and_memory)
{
    struct made_job job;
    made_job_init(&job, (struct report_options){.views = "trend"}, DYNAMICS);
    for (int i = 0; i < 18; i++) {
        if (i == 9)
            make_rank_1_slow(&job);
        for (int rank = 0; rank < JOB_RANKS; rank++)
            job.ranks[rank].resources.memory.resident = (UINT64_C(100) << 20) * (i + 1);
        take(&job, 1);
    }
    assert_float_equal(made_job_number(&job, "trend_details.17.resident_bytes") / (1 << 20), 7200,
                       1);
    assert_int_equal(made_job_number(&job, "trend_details.17.waited_for"), 1);
    assert_true(json_is_null(json_at(scene_json(job.scene), "trend_details.0.waited_for")));
    assert_int_equal(made_job_number(&job, "detail_changes.0.after_s"), 90 * 60);
    const char *text = scene_write(job.scene, "text", (struct format_style){.columns = 300});
    assert_contains(text, "chemistry went from 0% to 1");
    assert_contains(text, "the others now wait for rank 1");
    assert_contains(text, "Resident memory grew from 400 MiB to 7.0 GiB");
    scene_destroy(job.scene);
}

TEST(the_trend_finds_a_change_that_moves_no_category)
{
    for (int count = 3; count <= 81; count *= 3) {
        struct made_job job;
        made_job_init(&job, (struct report_options){.views = "trend"}, DYNAMICS);
        take(&job, count);
        for (int rank = 0; rank < JOB_RANKS; rank++)
            place(&job.ranks[rank], CHEMISTRY, 0.3);
        take(&job, count);
        assert_string_equal(made_job_text(&job, "detail_changes.0.function"), "chemistry");
        assert_int_equal(made_job_number(&job, "detail_changes.0.after_s"), count * 600);
        assert_int_equal(made_job_number(&job, "detail_changes.0.certain"), count >= 9);
        assert_int_equal(made_job_length(&job, "changes"), 0);
        scene_destroy(job.scene);
    }
}

static int64_t begin_of(const char *from)
{
    struct window window;
    assert_ok(window_init(&window, from, NULL));
    window_anchor(&window, 0);
    return window.begin_ns;
}

TEST(times_may_be_given_from_now)
{
    setenv("TZ", "<+03>-3", 1);
    tzset();
    int64_t day = 24 * 60 * MINUTE, before = clock_read(CLOCK_REALTIME);
    int64_t ago = begin_of("-10m"), words = begin_of("10m ago");
    int64_t yesterday = begin_of("Yesterday"), after = clock_read(CLOCK_REALTIME);
    assert_in_range(ago + 10 * MINUTE, before, after);
    assert_in_range(words + 10 * MINUTE, before, after);
    assert_int_equal((yesterday + 180 * MINUTE) % day, 0);
    assert_in_range(yesterday, before - 2 * day, after - day);
    assert_int_equal((begin_of("today 3:30") - 30 * MINUTE) % day, 0);
    assert_int_equal(begin_of("2025-03-01 13:30:00 UTC"), begin_of("2025-03-01T16:30"));
    static const char *const wrong[] = {"-",          "--1m",        "-1m ago",
                                        "yesterdays", "today 25:00", " ago"};
    for (size_t i = 0; i < ARRAY_LENGTH(wrong); i++) {
        struct error *error = window_init(&(struct window){0}, wrong[i], NULL);
        assert_non_null(error);
        error_destroy(error);
    }
}

TEST(a_period_is_told_from_a_path)
{
    static const char *const paths[] = {"..", "../old", "old..new", "old.stackshot", ""};
    struct period period;
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++)
        assert_false(period_init(&period, paths[i]));
    assert_true(period_init(&period, "yesterday..-1.5h"));
    assert_string_equal(period.from, "yesterday");
    assert_string_equal(period.to, "-1.5h");
    period_deinit(&period);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_routine_is_named_however_many_snapshots_there_are),
        cmocka_unit_test(the_phases_of_a_steady_job_are_seldom_marked),
        cmocka_unit_test(a_straggler_is_named_however_many_snapshots_there_are),
        cmocka_unit_test(a_rank_that_was_seen_in_other_phases_is_no_straggler),
        cmocka_unit_test(the_trend_follows_functions_ranks_and_memory),
        cmocka_unit_test(the_trend_finds_a_change_that_moves_no_category),
        cmocka_unit_test(times_may_be_given_from_now),
        cmocka_unit_test(a_period_is_told_from_a_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
