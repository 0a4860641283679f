/*
 * Groups runs into snapshots. The runs that many nodes take at one time are one snapshot; the next
 * begins when a host is sampled anew, or when nothing has been for half a minute.
 */
#pragma once

#include "aggregate/analysis/share.h"
#include "aggregate/analysis/warnings.h"
#include "base/sample.h"

struct run_extent {
    int64_t begin_ns, end_ns; /* its first and last shot, since 1970 */
    double seconds;           /* that its shots stand for */
    const char *host;
    uint64_t target; /* the same for two samplers on the same processes */
};

/* The snapshot that is being put together. */
struct snapshot {
    struct table hosts, targets;
    int64_t begin_ns, end_ns;
    double seconds;
    unsigned width; /* runs side by side, each on other processes */
};

/* A zeroed one is empty. */
struct snapshots {
    struct snapshot_series series; /* for the scopes */
    VECTOR(struct run_extent) runs;
    struct table host_names;
    struct snapshot latest;
    bool in_run;

    /* Set by snapshots_finish, as is the count in `series`. */
    double span_s;      /* from the first shot to the last */
    double concurrency; /* the mean number of runs side by side, as on the nodes of a job */
};

void snapshots_deinit(struct snapshots *snapshots);
void snapshots_begin_run(struct snapshots *snapshots);
/* Before any scope enters the shot. */
void snapshots_add_shot(struct snapshots *snapshots, const struct run *run,
                        const struct shot *shot);
/* `warnings` may be NULL. */
void snapshots_finish(struct snapshots *snapshots, struct warnings *warnings);

/* Since 1970. A recording can hold any times, so the result is kept where sums cannot overflow. */
int64_t shot_unix_ns(const struct run *run, const struct shot *shot);
