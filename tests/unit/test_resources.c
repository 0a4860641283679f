/* The views of resources and programs, and the verdicts that draw on them, on made-up runs. */
#include "tests/unit/support/scene.h"
#include "tests/unit/support/unit.h"

#include <math.h>
#include <string.h>

#define MIB (UINT64_C(1) << 20)
#define BOTH (RESOURCES_MEMORY | RESOURCES_IO)
#define SCENE(shown) scene_create((struct report_options){.views = (shown)})
#define READ(scene, ...) send_reading((scene), (struct resources){__VA_ARGS__})
#define TEAM " < libgomp.so.1|gomp_thread_start < libc.so.6|start_thread"

static void send_reading(struct scene *scene, struct resources reading)
{
    reading.process = reading.process ? reading.process : &scene->process;
    reading.time_ns = scene->time_ns;
    scene_send(scene, (struct event){EVENT_RESOURCES, .resources = &reading});
}

static struct sample runs_on(struct scene *scene, int cpu, const char *frames)
{
    return (struct sample){.cpu = cpu, .stack = scene_stack(scene, frames)};
}

static struct sample sleeps(struct scene *scene)
{
    return (struct sample){.state = STATE_SLEEPING,
                           .flags = SAMPLE_IN_KERNEL,
                           .syscall = "wait4",
                           .timeout_ns = TIMEOUT_NONE,
                           .stack = scene_stack(scene, "main")};
}

/* Two seconds, in which each thread went without a CPU for `waiting` of the time. */
static void repeat(struct scene *scene, const struct sample *samples, size_t count, double waiting)
{
    for (int shot = 0; shot < 100; shot++)
        scene_shot(scene, samples, count);
    for (size_t i = 0; i < count && samples[i].state == STATE_RUNNING; i++) {
        struct usage usage = {scene->threads[i].process, &scene->threads[i], .wall_ns = 2 * SECOND,
                              .cpu_ns = (int64_t)(2e9 * (1 - waiting)),
                              .queued_ns = (int64_t)(2e9 * waiting)};
        scene_send(scene, (struct event){EVENT_USAGE, .usage = &usage});
    }
}

static void assert_at(json_t *value, const char *path, double expected)
{
    double found = json_number_value(json_at(value, path));
    if (!json_is_number(json_at(value, path)) || fabs(found - expected) > 1e-4 * fabs(expected))
        fail_msg("%s is %g, not %g", path, found, expected);
}

static const char *text_at(json_t *value, const char *path)
{
    return json_string_value(json_at(value, path));
}

static json_t *cause_of(struct scene *scene, const char *kind)
{
    json_t *causes = json_at(scene_json(scene), "verdict");
    for (size_t i = 0; i < json_array_size(causes); i++)
        if (!strcmp(text_at(json_array_get(causes, i), "kind"), kind))
            return json_array_get(causes, i);
    return NULL;
}

static json_t *leading_cause(struct scene *scene, const char *kind)
{
    json_t *cause = json_at(scene_json(scene), "verdict.0");
    assert_string_equal(text_at(cause, "kind"), kind);
    return cause;
}

TEST(a_team_that_spins_on_too_few_cpus_is_starved)
{
    struct scene *scene = SCENE("resources");
    struct sample team[] = {runs_on(scene, 0, "force < main"), runs_on(scene, 1, "force" TEAM),
                            runs_on(scene, 0, "~libgomp.so.1|gomp_team_barrier_wait_end" TEAM),
                            runs_on(scene, 1, "~libgomp.so.1|gomp_team_barrier_wait_end" TEAM)};
    repeat(scene, team, 4, 0.5);
    READ(scene, .cpus = "0-1", .settings = "OMP_NUM_THREADS=4");
    json_t *cause = leading_cause(scene, "cpu-starved");
    assert_contains(text_at(cause, "text"), "4 threads of app are runnable on 2 CPUs");
    assert_contains(text_at(cause, "next"), "OMP_NUM_THREADS=2");
    assert_at(scene->json, "bindings.0.runnable", 4);
    assert_at(scene->json, "bindings.0.waiting", 2);
    scene_destroy(scene);
}

TEST(the_variable_is_that_of_the_pool_and_is_shared_among_ranks)
{
    struct scene *scene = SCENE("resources");
    struct process other = scene->process;
    other.slot = 1;
    other.pid = 200;
    scene->process.rank = 0;
    other.rank = 1;
    struct sample samples[8];
    for (int i = 0; i < 8; i++) {
        scene->threads[i].process = i < 4 ? &scene->process : &other;
        samples[i] = runs_on(scene, 4 + i % 4, "libscipy_openblas64_.so|?? < libc.so.6|clone");
    }
    scene_shot(scene, samples, 8);
    READ(scene, .cpus = "4-5,6,7");
    READ(scene, &other, .cpus = "4-5,6,7");
    repeat(scene, samples, 8, 0.5);
    json_t *cause = cause_of(scene, "cpu-starved");
    assert_contains(text_at(cause, "text"), "8 threads of ranks [0-1] are runnable on 4 CPUs");
    assert_contains(text_at(cause, "next"), "OPENBLAS_NUM_THREADS=2");
    scene_destroy(scene);
}

TEST(threads_that_only_call_into_a_runtime_get_no_variable)
{
    struct scene *scene = SCENE("summary");
    struct sample rank = runs_on(scene, 0,
                                 "force < libgomp.so.1|GOMP_parallel < step < rank_main < "
                                 "libc.so.6|start_thread < libc.so.6|clone");
    repeat(scene, (struct sample[]){rank, rank}, 2, 0.5);
    READ(scene, .cpus = "0");
    assert_contains(text_at(cause_of(scene, "cpu-starved"), "next"), "at most 1 busy thread");
    scene_destroy(scene);
}

TEST(starvation_names_what_the_threads_wait_behind)
{
    static const struct {
        int second_cpu;
        double waiting;
        const char *words;
    } cases[] = {{1, 0.02, NULL}, {0, 0.5, "though 8 are allowed"}, {1, 0.5, "other programs"}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct scene *scene = SCENE("summary");
        struct sample two[] = {runs_on(scene, 0, "main"),
                               runs_on(scene, cases[i].second_cpu, "main")};
        repeat(scene, two, 2, cases[i].waiting);
        READ(scene, .cpus = "0-7");
        json_t *cause = cause_of(scene, "cpu-starved");
        if (cases[i].words)
            assert_contains(text_at(cause, "text"), cases[i].words);
        else
            assert_null(cause);
        scene_destroy(scene);
    }
}

static struct scene *under_quota(uint64_t throttled, double waiting)
{
    struct scene *scene = SCENE("resources");
    struct sample busy = runs_on(scene, 0, "main");
    struct cpu_quota quota = {"/pod", 30 * MILLISECOND, 100 * MILLISECOND, 900, 800, 60 * SECOND};
    scene_shot(scene, &busy, 1);
    READ(scene, .cpus = "0-7", .quota = quota);
    scene->late = throttled;
    repeat(scene, &busy, 1, waiting);
    quota.periods += 20;
    quota.throttled_periods += throttled;
    quota.throttled_ns += (int64_t)throttled * 70 * MILLISECOND;
    READ(scene, .cpus = "0-7", .quota = quota);
    return scene;
}

TEST(a_quota_is_blamed_only_for_what_it_did_during_the_run)
{
    struct scene *scene = under_quota(20, 0.7);
    assert_contains(text_at(leading_cause(scene, "throttled"), "text"), "0.3 CPUs");
    assert_at(scene->json, "cpu_quotas.0.throttled_s", 1.4);
    assert_null(cause_of(scene, "cpu-starved"));
    assert_contains(scene_text(scene), "the target's CPU quota");
    assert_null(strstr(scene_text(scene), "busy"));
    scene_destroy(scene);

    scene = under_quota(0, 0.01);
    assert_null(cause_of(scene, "throttled"));
    assert_at(scene->json, "cpu_quotas.0.throttled_periods", 0);
    scene_destroy(scene);
}

TEST(memory_and_io_count_from_the_first_snapshot_to_the_last_in_any_order)
{
    static const int orders[][3] = {{0, 1, 2}, {2, 0, 1}};
    for (size_t i = 0; i < ARRAY_LENGTH(orders); i++) {
        struct scene *scene = SCENE("resources");
        int64_t start_ns = scene->run.start_unix_ns + SECOND;
        for (size_t j = 0; j < 3; j++) {
            uint64_t hour = orders[i][j];
            scene_end_run(scene);
            scene->run.start_unix_ns = start_ns + (int64_t)hour * 3600 * SECOND;
            scene_begin_run(scene, (const char *[]){"a", "b", "c"}[j]);
            scene->time_ns = 0;
            SCENE_SHOT(scene, runs_on(scene, 0, "main"));
            READ(scene, .flags = BOTH, .memory = {(100 + 50 * hour) * MIB, 300 * MIB, hour * MIB},
                 .io = {[IO_WRITTEN] = (7 + 3600 * hour) * MIB});
        }
        json_t *json = scene_json(scene);
        assert_at(json, "resources.0.resident_bytes", 200 * MIB);
        assert_at(json, "resources.0.growth_bytes", 100 * MIB);
        assert_at(json, "resources.0.swap_bytes", 2 * MIB);
        assert_at(json, "resources.0.written_bytes", 7200 * MIB);
        assert_at(json, "resource_trend.1.resident_bytes", 150 * MIB);
        assert_at(json, "resource_trend.2.written_bytes_per_s", MIB);
        assert_contains(scene_text(scene), "2.0 h   50 MiB");
        scene_destroy(scene);
    }
}

TEST(a_child_s_io_counts_once_though_its_parent_inherits_it)
{
    struct scene *scene = SCENE("resources,programs,summary");
    struct process child = {1, 200, 100, .name = "cc1", .rank = NO_RANK};
    scene->threads[1].process = &child;
    SCENE_SHOT(scene, sleeps(scene), runs_on(scene, 0, "parse < main"));
    SCENE_SHOT(scene, runs_on(scene, 1, "parse < main"), runs_on(scene, 0, "parse < main"));
    READ(scene, .flags = BOTH, .memory.peak = 2, .io[IO_READ] = 5);
    READ(scene, &child, .flags = BOTH | RESOURCES_NEW, .memory.peak = 1, .io[IO_READ] = 1000);
    scene_send(scene, (struct event){EVENT_THREAD_END, .thread = &scene->threads[1]});
    scene_send(scene, (struct event){EVENT_PROCESS_END, .process = &child});
    SCENE_SHOT(scene, sleeps(scene));
    READ(scene, .flags = BOTH, .io[IO_READ] = 1035, .reaped_faults = 90);
    json_t *json = scene_json(scene);
    assert_at(json, "resources.0.read_bytes", 30);
    assert_at(json, "resources.1.read_bytes", 1000);

    assert_string_equal(text_at(json, "programs.0.program"), "cc1");
    assert_at(json, "programs.0.share.fraction", 2.0 / 3);
    assert_at(json, "programs.1.categories.user.fraction", 1.0 / 3);
    assert_string_equal(text_at(json, "sites.1.site.program"), "app");
    assert_contains(scene_text(scene), "cc1: parse");
    scene_destroy(scene);
}

TEST(a_grandchild_s_io_counts_once_in_whatever_order_the_ends_are_noticed)
{
    for (int order = 0; order < 4; order++) {
        struct scene *scene = SCENE("resources");
        struct process below[] = {{1, 200, 100, .name = "gcc", .rank = NO_RANK},
                                  {2, 300, 200, .name = "cc1", .rank = NO_RANK}};
        scene->threads[1].process = &below[0];
        scene->threads[2].process = &below[1];
        SCENE_SHOT(scene, sleeps(scene), sleeps(scene), sleeps(scene));
        READ(scene, .flags = BOTH, .memory.peak = 2);
        READ(scene, &below[0], .flags = BOTH | RESOURCES_NEW, .io[IO_READ] = 20);
        READ(scene, &below[1], .flags = BOTH | RESOURCES_NEW, .io[IO_READ] = 1000);
        if (order & 1)
            READ(scene, .flags = BOTH, .io[IO_READ] = 1023, .reaped_faults = 90);
        for (int i = 0; i < 2; i++) {
            const struct thread *ended = &scene->threads[1 + (i ^ order >> 1)];
            scene_send(scene, (struct event){EVENT_THREAD_END, .thread = ended});
            scene_send(scene, (struct event){EVENT_PROCESS_END, .process = ended->process});
        }
        READ(scene, .flags = BOTH, .io[IO_READ] = 1023, .reaped_faults = 90);
        assert_at(scene_json(scene), "resources.0.read_bytes", 3);
        scene_destroy(scene);
    }
}

TEST(a_child_s_io_counts_once_though_its_parent_runs_another_program)
{
    struct scene *scene = SCENE("resources");
    struct process child = {1, 200, 100, .name = "head", .rank = NO_RANK};
    scene->threads[1].process = &child;
    SCENE_SHOT(scene, sleeps(scene), sleeps(scene));
    READ(scene, &child, .flags = BOTH | RESOURCES_NEW, .memory.peak = 1, .io[IO_READ] = 1000);
    for (int i = 0; i < 2; i++) {
        scene_send(scene, (struct event){EVENT_THREAD_END, .thread = &scene->threads[i]});
        scene_send(scene, (struct event){EVENT_PROCESS_END, .process = scene->threads[i].process});
    }
    scene->process.name = "sleep";
    SCENE_SHOT(scene, sleeps(scene));
    READ(scene, .flags = BOTH | RESOURCES_NEW, .io[IO_READ] = 1003, .reaped_faults = 90);
    assert_at(scene_json(scene), "resources.1.read_bytes", 3);
    scene_destroy(scene);
}

TEST(page_faults_are_a_lack_of_memory_only_with_swap_or_a_limit)
{
    for (int evidence = 0; evidence < 3; evidence++) {
        struct scene *scene = SCENE("summary");
        struct sample fault = {
            .state = STATE_DISK, .flags = SAMPLE_IN_KERNEL, .stack = scene_stack(scene, "main")};
        scene_shot(scene, &fault, 1);
        READ(scene, .flags = BOTH, .cpus = "0", .limit = {"/job", 64 * MIB, 0, 500});
        repeat(scene, &fault, 1, 0);
        struct usage usage = {&scene->process, scene->threads, 2 * SECOND, .major_faults = 400};
        scene_send(scene, (struct event){EVENT_USAGE, .usage = &usage});
        READ(scene, .flags = BOTH, .memory = {60 * MIB, .swap = evidence == 1 ? 90 * MIB : 0},
             .limit = {"/job", 64 * MIB, 0, evidence == 2 ? 900 : 500});
        if (evidence)
            assert_contains(text_at(leading_cause(scene, "memory"), "text"),
                            evidence == 1 ? "90 MiB in swap" : "limit of 64 MiB");
        else
            assert_null(cause_of(scene, "memory"));
        scene_destroy(scene);
    }
}

TEST(only_a_quiet_parent_is_sent_to_its_children)
{
    for (int quiet = 0; quiet < 2; quiet++) {
        struct scene *scene = SCENE("summary");
        struct sample parent = quiet ? sleeps(scene) : runs_on(scene, 0, "main");
        scene_shot(scene, &parent, 1);
        READ(scene, .flags = BOTH, .descendants = {1, 50 * SECOND, "cc1"});
        repeat(scene, &parent, 1, 0);
        READ(scene, .flags = BOTH, .descendants = {1, 52 * SECOND, "cc1"});
        if (quiet)
            assert_string_equal(text_at(leading_cause(scene, "children"), "next"),
                                "stackshot --children -p 100");
        else
            assert_null(cause_of(scene, "children"));
        scene_destroy(scene);
    }
}

TEST(counters_add_up_and_one_that_is_not_offered_is_unknown)
{
    struct scene *scene = SCENE("resources");
    SCENE_SHOT(scene, runs_on(scene, 0, "main"));
    for (int i = 0; i < 2; i++)
        READ(scene, .counters = {COUNTERS_COUNTING, 1 | 2 | 8, SECOND, {4000, 5000, 0, 35}});
    assert_at(scene_json(scene), "resources.0.instructions", 10000);
    assert_true(json_is_null(json_at(scene->json, "resources.0.cache_misses")));
    assert_contains(scene_text(scene), "1.25  7.00");
    scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_team_that_spins_on_too_few_cpus_is_starved),
        cmocka_unit_test(the_variable_is_that_of_the_pool_and_is_shared_among_ranks),
        cmocka_unit_test(threads_that_only_call_into_a_runtime_get_no_variable),
        cmocka_unit_test(starvation_names_what_the_threads_wait_behind),
        cmocka_unit_test(a_quota_is_blamed_only_for_what_it_did_during_the_run),
        cmocka_unit_test(memory_and_io_count_from_the_first_snapshot_to_the_last_in_any_order),
        cmocka_unit_test(a_child_s_io_counts_once_though_its_parent_inherits_it),
        cmocka_unit_test(a_grandchild_s_io_counts_once_in_whatever_order_the_ends_are_noticed),
        cmocka_unit_test(a_child_s_io_counts_once_though_its_parent_runs_another_program),
        cmocka_unit_test(page_faults_are_a_lack_of_memory_only_with_swap_or_a_limit),
        cmocka_unit_test(only_a_quiet_parent_is_sent_to_its_children),
        cmocka_unit_test(counters_add_up_and_one_that_is_not_offered_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
