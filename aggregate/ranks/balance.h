/* How each rank spends its own time, and which ranks keep the others waiting. */
#pragma once

#include "aggregate/analysis/world.h"
#include "aggregate/ranks/rank_sample.h"
#include "aggregate/ranks/rank_set.h"
#include "aggregate/ranks/rank_times.h"
#include "aggregate/views/place_votes.h"

struct rank_account {
    struct rank_times times;
    struct compact_votes outside_mpi;
    double finalize_s;
};

/* A zeroed one is empty. */
struct balance {
    VECTOR(struct rank_account) by_process; /* by the process's id */
    struct rank_snapshots snapshots;
    struct table places;        /* of their votes */
    bool in_collective, on_gpu; /* some rank was seen so */
};

void balance_deinit(struct balance *balance);
void balance_add(struct balance *balance, const struct rank_sample *rank_sample);

/* What the ranks meet in: "MPI", or "collectives". */
const char *balance_medium(const struct balance *balance);
const struct rank_account *balance_account(const struct balance *balance,
                                           const struct known_process *process);

/* One state over the ranks of a world. */
struct spread {
    double least, mean, most;
    int32_t least_rank, most_rank;
};

struct spread balance_spread(const struct balance *balance, const struct world *world,
                             enum rank_state rank_state);

/* Ranks whose waiting differs from that of the rest by more than chance would explain. */
struct outliers {
    struct rank_set ranks;
    double wait, others_wait; /* mean shares */
};

enum side {
    WAITED_FOR = -1,
    KEPT_WAITING = 1,
};

/* The caller deinits `ranks`. */
struct outliers balance_outliers(const struct balance *balance, const struct world *world,
                                 enum side side);
/* Where the rank spends the most time beyond what the others do; `seconds` is that as a share. */
struct place_vote balance_excess(const struct balance *balance, const struct world *world,
                                 int32_t rank);
/* A sentence on those that are waited for, or NULL. The caller frees it. */
char *balance_blame(const struct balance *balance, const struct world *world);
