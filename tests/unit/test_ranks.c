/* Hangs and outliers among many ranks, hosts and snapshots, which no real job here can have. */
#include "aggregate/ranks/rank_set.h"
#include "tests/unit/support/scene.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#include <string.h>

#define PER_HOST 64
#define HOSTS 16
#define ODD_RANK 511
#define MINUTE (60 * SECOND)

#define BARRIER "libmpi.so.40|PMPI_Barrier < step@10 < main@3"
#define RECEIVE "libmpi.so.40|PMPI_Recv < halo@20 < main@4"
#define COMPUTE "solve@30 < main@5"

struct job {
    struct scene *scene;
    struct seeded random;
    const char *(*where)(struct job *job, int rank);
    uint32_t callers;
    int shots;
};

static void snapshot_host(struct job *job, int host, int64_t start_ns)
{
    struct scene *scene = job->scene;
    AUTO_FREE struct process *processes = xcalloc(PER_HOST, sizeof *processes);
    AUTO_FREE struct thread *threads = xcalloc(PER_HOST, sizeof *threads);
    AUTO_FREE struct sample *samples = xcalloc(PER_HOST, sizeof *samples);
    const struct sample *pointers[PER_HOST];
    AUTO_FREE char *name = xasprintf("n%d", host);
    AUTO_FREE char *id = xasprintf("%d at %lld", host, (long long)start_ns);
    struct run run = {.id = id, .host = name, .rate = 50, .start_unix_ns = start_ns};
    scene_send(scene, (struct event){EVENT_RUN_BEGIN, .run = &run});
    for (int shot = 0; shot < job->shots; shot++) {
        for (int i = 0; i < PER_HOST; i++) {
            processes[i] = (struct process){.slot = i,
                                            .pid = 100 + i,
                                            .name = "app",
                                            .rank = host * PER_HOST + i,
                                            .ranks = HOSTS * PER_HOST,
                                            .launch = 1,
                                            .flags = PROCESS_MPI};
            threads[i] = (struct thread){i, &processes[i], 100 + i, .name = "app"};
            samples[i] =
                (struct sample){.thread = &threads[i],
                                .timeout_ns = TIMEOUT_NONE,
                                .stack = scene_stack(scene, job->where(job, processes[i].rank)),
                                .callers = job->callers};
            pointers[i] = &samples[i];
        }
        struct shot taken = {shot * SCENE_PERIOD, SCENE_PERIOD, .count = PER_HOST,
                             .samples = pointers};
        scene_send(scene, (struct event){EVENT_SHOT, .shot = &taken});
    }
    struct run_end end = {END_DONE, job->shots * SCENE_PERIOD};
    scene_send(scene, (struct event){EVENT_RUN_END, .end = &end});
}

static void snapshot(struct job *job, int hosts, int64_t start_ns)
{
    for (int host = hosts; host-- > 0;)
        snapshot_host(job, host, start_ns);
}

static const char *one_receives(struct job *job __attribute__((unused)), int rank)
{
    return rank == ODD_RANK ? RECEIVE : BARRIER;
}

static const char *all_in_barrier(struct job *job, int rank __attribute__((unused)))
{
    return one_receives(job, 0);
}

static const char *balanced(struct job *job, int rank __attribute__((unused)))
{
    return seeded_chance(&job->random, 0.6) ? BARRIER : COMPUTE;
}

static const char *one_is_slow(struct job *job, int rank)
{
    return rank == ODD_RANK ? COMPUTE : balanced(job, rank);
}

static struct job job_of(const char *(*where)(struct job *job, int rank), int shots)
{
    struct job job = {
        scene_create((struct report_options){.views = "summary,ranks"}), {7}, where, 1, shots};
    scene_text(job.scene); /* ends the scene's own run */
    return job;
}

static size_t count_hangs(struct job *job)
{
    return json_array_size(json_at(scene_json(job->scene), "hangs"));
}

TEST(rank_sets_are_written_as_ranges)
{
    struct rank_set set = {0};
    for (int rank = 0; rank < 1024; rank++)
        rank_set_add(&set, rank == ODD_RANK ? rank - 1 : rank);
    AUTO_FREE char *text = rank_set_text(&set);
    assert_string_equal(text, "[0-510,512-1023]");
    assert_int_equal(set.count, 1023);
    rank_set_deinit(&set);
}

TEST(a_hang_is_dated_from_snapshots_in_any_order)
{
    static const int orders[][5] = {{0, 1, 2, 3, 4}, {4, 3, 2, 1, 0}, {2, 4, 0, 3, 1}};
    for (size_t order = 0; order < ARRAY_LENGTH(orders); order++) {
        struct job job = job_of(one_receives, 5);
        for (int i = 0; i < 5; i++) {
            /* The same calls in every snapshot, but in the second with other variables. */
            job.callers = orders[order][i] == 1 ? 2 : 1;
            snapshot(&job, HOSTS, 10 * MINUTE * orders[order][i]);
        }
        json_t *json = scene_json(job.scene);
        assert_int_equal(json_integer_value(json_at(json, "hangs.0.since_unix_s")), 20 * 60);
        assert_true(json_is_true(json_at(json, "hangs.0.onset_seen")));
        assert_string_equal(json_string_value(json_at(json, "hangs.0.classes.0.ranks")), "[511]");
        assert_string_equal(json_string_value(json_at(json, "rank_tree.0.children.0.ranks")),
                            "[511]");
        assert_string_equal(json_string_value(json_at(json, "rank_tree.0.children.1.ranks")),
                            "[0-510,512-1023]");
        assert_int_equal(json_array_size(json_at(json, "ranks")), HOSTS * PER_HOST);
        assert_contains(scene_text(job.scene), "app (1024 ranks on 16 hosts)");
        assert_true(report_has_alarm(job.scene->report));
        scene_destroy(job.scene);
    }
}

TEST(a_missing_host_or_later_progress_raises_no_alarm)
{
    struct job job = job_of(one_receives, 5);
    snapshot(&job, HOSTS - 1, 0);
    snapshot(&job, HOSTS - 1, MINUTE);
    assert_int_equal(count_hangs(&job), 0);
    snapshot_host(&job, HOSTS - 1, 0);
    snapshot_host(&job, HOSTS - 1, MINUTE);
    assert_int_equal(count_hangs(&job), 1);
    job.callers++;
    snapshot_host(&job, 3, 2 * MINUTE);
    assert_int_equal(count_hangs(&job), 0);
    scene_destroy(job.scene);
}

TEST(weak_evidence_takes_longer)
{
    struct job jobs[] = {job_of(all_in_barrier, 5), job_of(one_receives, 20)};
    jobs[1].callers = 0;
    for (struct job *job = jobs; job < jobs + ARRAY_LENGTH(jobs); job++) {
        snapshot(job, HOSTS, 0);
        snapshot(job, HOSTS, 20 * SECOND);
        assert_int_equal(count_hangs(job), 0);
        snapshot(job, HOSTS, 40 * SECOND);
        assert_int_equal(count_hangs(job), 1);
        scene_destroy(job->scene);
    }
}

TEST(only_a_rank_that_differs_beyond_chance_is_named)
{
    struct job even = job_of(balanced, 50), uneven = job_of(one_is_slow, 50);
    snapshot(&even, HOSTS, 0);
    snapshot(&uneven, HOSTS, 0);
    assert_int_equal(json_array_size(json_at(scene_json(even.scene), "rank_outliers")), 0);
    assert_null(strstr(scene_text(even.scene), "others wait"));
    assert_contains(scene_text(uneven.scene), "The others wait for rank 511:");
    assert_contains(scene_text(uneven.scene), "Outliers");
    scene_destroy(even.scene);
    scene_destroy(uneven.scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rank_sets_are_written_as_ranges),
        cmocka_unit_test(a_hang_is_dated_from_snapshots_in_any_order),
        cmocka_unit_test(a_missing_host_or_later_progress_raises_no_alarm),
        cmocka_unit_test(weak_evidence_takes_longer),
        cmocka_unit_test(only_a_rank_that_differs_beyond_chance_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
