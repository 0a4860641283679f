/*
 * How each rank spends its own time. A rank counts once in a shot, however many threads it has, so
 * its sums are a small part of a scope's and its shares'. That matters for a million ranks.
 */
#pragma once

#include "aggregate/analysis/observation.h"

enum rank_state {
    RANK_STATE_USER,
    RANK_STATE_MPI,  /* or in a collective */
    RANK_STATE_WAIT, /* the part of MPI in which no thread of the rank works */
    RANK_STATES,
};

struct rank_part {
    double seconds, squares; /* over shots */
    double earlier_s;        /* of those seconds, before its latest snapshot */
    double snapshot_squares, snapshot_products;
    uint64_t samples;
};

/* A zeroed one is empty. */
struct rank_times {
    struct ratio_whole shots, snapshots; /* the latter without its latest */
    struct rank_part parts[RANK_STATES];
    uint64_t snapshot; /* the number of its latest */
    /* Its time in the earlier snapshots that saw most ranks, and how long a usual rank waited. */
    double compared_s, usual_wait_s;
};

/* What all ranks did in each snapshot. A zeroed one is empty. */
struct rank_snapshots {
    const struct snapshot_series *series;
    VECTOR(struct snapshot_waits) by_number;
};

void rank_snapshots_deinit(struct rank_snapshots *snapshots);

/* `states` has a bit for each enum rank_state that the rank is in. */
void rank_times_add(struct rank_times *times, struct rank_snapshots *snapshots,
                    const struct observation *lead, unsigned states);

double rank_times_fraction(const struct rank_times *times, enum rank_state state);
/* For the seconds that were watched. */
struct estimate rank_times_watched(const struct rank_times *times, enum rank_state state,
                                   double confidence);
/* Over several snapshots, for all the time that they span. */
struct estimate rank_times_share(const struct rank_times *times,
                                 const struct rank_snapshots *snapshots, enum rank_state state,
                                 double confidence);
/* The same with its latest snapshot among the earlier ones. */
struct rank_times rank_times_closed(const struct rank_times *times,
                                    const struct rank_snapshots *snapshots);
