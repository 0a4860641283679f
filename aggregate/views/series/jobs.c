/* The jobs that were merged, each with its own shares. */
#include "aggregate/recording/pick.h"
#include "aggregate/views/view.h"
#include "base/clock.h"
#include "base/text.h"

#include <string.h>

#define JOBS_NAMED 5
#define JOBS_SHOWN 30

struct job {
    struct scope scope;
    struct share categories[CATEGORY_COUNT];
    const struct known_process *busiest; /* NULL for a job without an id */
    struct snapshots snapshots;          /* tells on how many nodes it ran */
    uint64_t shots, run;
    int64_t begin_ns, end_ns;
};

struct jobs {
    struct table by_name;
    char *program; /* of the current run */
    uint64_t run;
    struct job *latest; /* nearly every sample is of the same job as the one before */
    const char *latest_id;
};

static struct job *job_of(struct jobs *jobs, const struct observation *seen)
{
    if (!jobs->latest || jobs->latest_id != seen->process->job) {
        const char *name = job_name(seen->process->job, jobs->program);
        jobs->latest = table_get(&jobs->by_name, name, strlen(name), sizeof(struct job), NULL);
        jobs->latest_id = seen->process->job;
    }
    return jobs->latest;
}

static void enter_shot(struct job *job, uint64_t run, const struct observed_shot *shot,
                       const struct scope *outer)
{
    if (job->run != run)
        snapshots_begin_run(&job->snapshots);
    job->run = run;
    snapshots_add_shot(&job->snapshots, shot->run, shot->shot);
    int64_t now_ns = shot_unix_ns(shot->run, shot->shot);
    if (!job->shots++ || now_ns < job->begin_ns)
        job->begin_ns = now_ns;
    if (now_ns > job->end_ns)
        job->end_ns = now_ns;
    scope_follow(&job->scope, outer);
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct jobs *jobs = state;
    if (!jobs->program)
        jobs->program = xstrdup(job_program(shot->shot));
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct job *job = job_of(jobs, seen);
        if (job->scope.shot != seen->scope->shot)
            enter_shot(job, jobs->run, shot, seen->scope);
        scope_add_observation(&job->scope, seen);
    }
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct job *job = job_of(jobs, seen);
        share_add(&job->categories[seen->verdict.category], &job->scope, seen->active);
    }
}

static void note_event(void *state, const struct event *event)
{
    struct jobs *jobs = state;
    if (event->type != EVENT_RUN_BEGIN)
        return;
    free(jobs->program);
    jobs->program = NULL;
    jobs->latest = NULL;
    jobs->run++;
}

/* Names each job that has an id by its busiest process. */
static void name_programs(struct jobs *jobs, const struct analysis *analysis)
{
    VECTOR_FOR_EACH (each, &analysis->processes) {
        const struct known_process *process = *each;
        struct job *job =
            process->job ? table_find(&jobs->by_name, process->job, strlen(process->job)) : NULL;
        if (job && (!job->busiest || scope_sums(&process->scope, BASIS_ACTIVE).sum >
                                         scope_sums(&job->busiest->scope, BASIS_ACTIVE).sum))
            job->busiest = process;
    }
}

static void warn_of_mixture(const struct jobs *jobs, struct warnings *warnings)
{
    AUTO_FREE char *list = NULL;
    size_t count = 0;
    TABLE_FOR_EACH (struct job, job, &jobs->by_name) {
        const char *name = table_key(job);
        AUTO_FREE char *text =
            job->busiest ? xasprintf("%s (%s)", name, job->busiest->name) : xstrdup(name);
        if (count++ <= JOBS_NAMED)
            text_append(&list, ", ", count <= JOBS_NAMED ? text : "...");
    }
    if (count > 1)
        warnings_add(warnings,
                     "%zu jobs are merged: %s. --show jobs has each one's shares, and --job picks "
                     "one from recordings",
                     count, list);
}

static const struct column columns[] = {
    {"job", .title = "job"},
    {"name", .title = "name"},
    {.key = "unix_s"},
    {"span_s", .title = "span"},
    {"shots", .title = "shots"},
    {"lock", "lock", "categories", .brief = true},
    {"spin", "spin", "categories", .brief = true},
    {"syscall", "syscall", "categories", .brief = true},
    {"user", "user", "categories", .brief = true},
    {"idle", "idle", "categories", .brief = true},
};
#define FIRST_CATEGORY 5

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    struct jobs *jobs = state;
    name_programs(jobs, analysis);
    warn_of_mixture(jobs, &result->warnings);
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "jobs", "Jobs", columns);
    table->limit = JOBS_SHOWN;
    TABLE_FOR_EACH (struct job, job, &jobs->by_name) {
        const char *name = table_key(job);
        snapshots_finish(&job->snapshots, NULL);
        struct row *row = VIEW_TABLE_ADD_ROW(
            table, TEXT_CELL(name), TEXT_CELL(job->busiest ? job->busiest->name : name),
            COUNT_CELL(job->begin_ns / SECOND),
            DURATION_CELL((double)(job->end_ns - job->begin_ns) / SECOND), COUNT_CELL(job->shots));
        for (enum category category = 0; category < CATEGORY_COUNT; category++) {
            struct estimate share =
                analysis_category_in(analysis, &job->categories[category], &job->scope, category);
            share.threads *= job->snapshots.concurrency;
            row->cells[FIRST_CATEGORY + category] = ESTIMATE_CELL(share);
        }
    }
}

static void deinit(void *state)
{
    struct jobs *jobs = state;
    TABLE_FOR_EACH (struct job, job, &jobs->by_name)
        snapshots_deinit(&job->snapshots);
    table_deinit(&jobs->by_name);
    free(jobs->program);
}

static bool has_several_jobs(const struct analysis *analysis)
{
    VECTOR_FOR_EACH (process, &analysis->processes)
        if ((*process)->job != analysis->processes.items[0]->job)
            return true;
    return false;
}

const struct view jobs_view = {
    .name = "jobs",
    .timed = true,
    .finds = true,
    .applies = has_several_jobs,
    .state_size = sizeof(struct jobs),
    .shot = gather,
    .event = note_event,
    .finish = finish,
    .deinit = deinit,
};
