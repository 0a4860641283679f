#include "aggregate/analysis/snapshots.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"

/* Cron and srun start the nodes of a job some seconds apart, and their clocks differ. */
#define START_SKEW (30 * SECOND)
/* A run goes on from the previous one if the gap is less than that one's length over this. */
#define GAP_DIVISOR 10
#define NOTABLE_LENGTHS 4 /* the longest snapshot over the median one */
#define LATEST_TIME (INT64_MAX / 2)

static int64_t within_limits(int64_t ns)
{
    return ns < 0 ? 0 : ns > LATEST_TIME ? LATEST_TIME : ns;
}

int64_t shot_unix_ns(const struct run *run, const struct shot *shot)
{
    return within_limits(within_limits(run->start_unix_ns) + within_limits(shot->time_ns));
}

static void snapshot_clear(struct snapshot *snapshot)
{
    table_deinit(&snapshot->hosts);
    table_deinit(&snapshot->targets);
    *snapshot = (struct snapshot){0};
}

void snapshots_deinit(struct snapshots *snapshots)
{
    snapshot_series_deinit(&snapshots->series);
    VECTOR_DEINIT(&snapshots->runs);
    table_deinit(&snapshots->host_names);
    snapshot_clear(&snapshots->latest);
}

/* Asks only when the run begins, which is all that is known at its first shot. */
static bool belongs(const struct snapshot *snapshot, const struct run_extent *run)
{
    if (!snapshot->width || run->begin_ns > snapshot->end_ns + START_SKEW ||
        run->begin_ns < snapshot->begin_ns - START_SKEW)
        return false;
    const struct run_extent *host = table_find(&snapshot->hosts, &run->host, sizeof run->host);
    return !host || (run->begin_ns >= host->begin_ns &&
                     run->begin_ns <= host->end_ns + (host->end_ns - host->begin_ns) / GAP_DIVISOR);
}

static void snapshot_add_run(struct snapshot *snapshot, const struct run_extent *run)
{
    bool new_host, new_target;
    struct run_extent *host =
        table_get(&snapshot->hosts, &run->host, sizeof run->host, sizeof *host, &new_host);
    uint64_t target[] = {(uintptr_t)run->host, run->target};
    table_get(&snapshot->targets, target, sizeof target, 0, &new_target);
    if (!snapshot->width)
        snapshot->begin_ns = run->begin_ns;
    snapshot->width += new_host || (new_target && run->begin_ns <= host->end_ns);
    if (new_host || run->end_ns > host->end_ns)
        *host = *run;
    if (run->end_ns > snapshot->end_ns)
        snapshot->end_ns = run->end_ns;
    snapshot->seconds += run->seconds;
}

/* The oldest process stands for them all. */
static uint64_t target_of(const struct shot *shot)
{
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < shot->count; i++) {
        const struct process *process = shot->samples[i]->thread->process;
        uint64_t key = process->start_ticks << 22 ^ (uint32_t)process->pid;
        oldest = key < oldest ? key : oldest;
    }
    return oldest;
}

/* Only core files tell one process from another for sure. */
static uint64_t target_of_dump(const struct run *run)
{
    return run->boot_id ? digest_bytes(DIGEST_START, run->boot_id, strlen(run->boot_id)) : 0;
}

void snapshots_begin_run(struct snapshots *snapshots)
{
    snapshots->in_run = false;
}

static void add_run(struct snapshots *snapshots, const struct run_extent *run)
{
    if (snapshots->runs.count)
        snapshot_add_run(&snapshots->latest, &snapshots->runs.items[snapshots->runs.count - 1]);
    if (!belongs(&snapshots->latest, run)) {
        snapshot_clear(&snapshots->latest);
        snapshots->series.latest++;
    }
    VECTOR_PUSH(&snapshots->runs, *run);
    snapshots->in_run = true;
}

void snapshots_add_shot(struct snapshots *snapshots, const struct run *run, const struct shot *shot)
{
    int64_t now_ns = shot_unix_ns(run, shot);
    if (!snapshots->in_run)
        add_run(snapshots, &(struct run_extent){
                               .begin_ns = now_ns,
                               .host = table_intern(&snapshots->host_names, run->host),
                               .target = run->dumped ? target_of_dump(run) : target_of(shot),
                           });
    struct run_extent *extent = &snapshots->runs.items[snapshots->runs.count - 1];
    extent->end_ns = now_ns;
    extent->seconds += (double)shot->weight_ns / SECOND;
}

static int compare_extents(const void *left, const void *right)
{
    const struct run_extent *a = left, *b = right;
    if (a->begin_ns != b->begin_ns)
        return a->begin_ns < b->begin_ns ? -1 : 1;
    return (a->end_ns < b->end_ns) - (a->end_ns > b->end_ns);
}

static int compare_lengths(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void warn_of_lengths(double *lengths, size_t count, struct warnings *warnings)
{
    qsort(lengths, count, sizeof *lengths, compare_lengths);
    if (lengths[count - 1] <= NOTABLE_LENGTHS * lengths[(count - 1) / 2])
        return;
    AUTO_FREE char *usual = duration_text(lengths[(count - 1) / 2]);
    AUTO_FREE char *longest = duration_text(lengths[count - 1]);
    warnings_add(warnings,
                 "the longest snapshot watched for %s and a usual one for %s. Each counts by its "
                 "length; -d makes them alike",
                 longest, usual);
}

/* Groups the runs again in the order of time, which a joined file need not have. */
void snapshots_finish(struct snapshots *snapshots, struct warnings *warnings)
{
    size_t run_count = snapshots->runs.count, count = 0;
    snapshots->concurrency = 1;
    if (!run_count)
        return;
    AUTO_FREE struct run_extent *runs = xmemdup(snapshots->runs.items, run_count * sizeof *runs);
    AUTO_FREE double *lengths = xcalloc(run_count, sizeof *lengths);
    qsort(runs, run_count, sizeof *runs, compare_extents);
    struct snapshot snapshot = {0};
    double run_s = 0, watched_s = 0;
    for (size_t i = 0; i < run_count; i++) {
        snapshot_add_run(&snapshot, &runs[i]);
        if (i + 1 < run_count && belongs(&snapshot, &runs[i + 1]))
            continue;
        run_s += snapshot.seconds;
        watched_s += lengths[count++] = snapshot.seconds / snapshot.width;
        snapshots->span_s = (double)(snapshot.end_ns - runs[0].begin_ns) / SECOND;
        snapshot_clear(&snapshot);
    }
    snapshots->series.count = count;
    if (watched_s > 0)
        snapshots->concurrency = run_s / watched_s;
    if (warnings)
        warn_of_lengths(lengths, count, warnings);
}
