/*
 * Shares of thread time, summed sample by sample. A scope is a whole, such as all threads or one
 * process; a share is a part of one scope. Zeroed ones are empty.
 *
 * Sums are kept with the shot as the unit, and again with the snapshot as the unit.
 *
 * In each shot, add every sample to the scope before adding any to a share of it.
 */
#pragma once

#include "aggregate/analysis/doubt.h"
#include "aggregate/stats/difference.h"

#include <stddef.h>

enum basis {
    BASIS_ACTIVE, /* its active samples, as a share of active time */
    BASIS_ALL,    /* all its samples, as a share of all thread time */
    BASES,
};

/* Thread time within one shot, in seconds. */
struct shot_time {
    double active, all;
};

/*
 * A scope's time in one snapshot. A share learns that a snapshot is over only at its next sample,
 * so this lasts until the scope and all its shares have moved on, and is then used again.
 */
struct snapshot_whole {
    uint64_t number;
    struct shot_time time; /* without the scope's latest shot */
    size_t references;
    struct snapshot_whole *next_made, *next_spare;
};

/* What the scopes of one analysis know of its snapshots. A zeroed one is empty. */
struct snapshot_series {
    uint64_t latest; /* counts from 1, as the runs come */
    uint64_t count;  /* the true number: lower, if they came out of the order of time */
    struct snapshot_whole *made, *spare;
};

struct scope {
    struct ratio_whole active, all; /* of the shots before the latest */
    uint64_t shot;                  /* the latest, counting from 1 */
    double weight;
    struct shot_time latest;
    double seconds; /* that its shots stand for */
    struct doubt doubt;

    struct snapshot_series *series; /* without one, the shot is the only unit */
    struct snapshot_whole *snapshot;
    struct ratio_whole by_snapshot[BASES]; /* of the snapshots before that one */
};

struct share {
    struct ratio_part active, all; /* of the shots before the latest */
    uint64_t shot;
    struct shot_time latest, latest_whole;
    uint64_t samples, active_samples;

    struct snapshot_whole *snapshot;      /* of its latest shot */
    struct shot_time in_snapshot;         /* without that shot */
    struct ratio_part by_snapshot[BASES]; /* of the snapshots before that one */
};

void snapshot_series_deinit(struct snapshot_series *series);

/* As in "a share of active time". */
static inline const char *basis_name(enum basis basis)
{
    return basis == BASIS_ALL ? "all thread" : "active";
}

/* For sorting, the longer first. Times that differ only by the rounding of their sums are equal. */
int time_compare(double a, double b);

/* Does nothing if the scope is in that shot already. */
void scope_enter_shot(struct scope *scope, uint64_t shot, double weight);
/* The same for a scope within `outer`, whose shot and snapshot it takes. */
void scope_follow(struct scope *scope, const struct scope *outer);
void share_enter_shot(struct share *share, const struct scope *scope);

static inline double shot_time_on(struct shot_time time, enum basis basis)
{
    return basis == BASIS_ALL ? time.all : time.active;
}

static inline void shot_time_add(struct shot_time *time, double weight, bool active)
{
    time->all += weight;
    time->active += active ? weight : 0;
}

static inline void scope_add(struct scope *scope, bool active)
{
    shot_time_add(&scope->latest, scope->weight, active);
}

static inline void share_add(struct share *share, const struct scope *scope, bool active)
{
    if (share->shot != scope->shot)
        share_enter_shot(share, scope);
    shot_time_add(&share->latest, scope->weight, active);
    share->samples++;
    share->active_samples += active;
}

/* The sums so far, the latest shot included. */
struct ratio_whole scope_sums(const struct scope *scope, enum basis basis);
struct ratio_part share_sums(const struct share *share, enum basis basis);

/* From sums whose unit is the snapshot, once the series has its count. */
struct estimate snapshot_estimate(const struct snapshot_series *series, struct ratio_part part,
                                  struct ratio_whole whole, double confidence);
struct scatter snapshot_scatter(const struct snapshot_series *series, struct ratio_part part,
                                struct ratio_whole whole);
/* These two are the halves of the next: for the seconds that were watched, and between them. */
struct estimate share_estimate_watched(const struct share *share, const struct scope *scope,
                                       enum basis basis, double confidence);
struct scatter share_scatter(const struct share *share, const struct scope *scope,
                             enum basis basis);
/* Over several snapshots the interval is for all the time that they span, not only theirs. */
struct estimate share_estimate(const struct share *share, const struct scope *scope,
                               enum basis basis, double confidence);
