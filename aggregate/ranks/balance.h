/* How each rank spends its own time, and which ranks keep the others waiting. */
#pragma once

#include "aggregate/ranks/glance.h"
#include "aggregate/ranks/rank_set.h"
#include "aggregate/ranks/world.h"

enum pastime {
    PASTIME_USER,
    PASTIME_MPI,
    PASTIME_WAIT, /* the part of MPI in which no thread of the rank works */
    PASTIMES,
};

/* A rank counts once in a shot, however many threads it has. */
struct account {
    struct scope scope;
    struct share shares[PASTIMES];
    double finalize_s;
    int64_t first_ns, last_ns;
};

/* A zeroed one is empty. */
struct balance {
    VECTOR(struct account) accounts; /* by the process's id */
};

void balance_deinit(struct balance *balance);
void balance_add(struct balance *balance, const struct glance *glance,
                 const struct observed_shot *shot);

const struct account *balance_account(const struct balance *balance,
                                      const struct known_process *process);
double account_fraction(const struct account *account, enum pastime pastime);
struct estimate account_share(const struct account *account, enum pastime pastime,
                              double confidence);

/* One pastime over the ranks of a world. */
struct spread {
    double least, mean, most;
    int32_t least_rank, most_rank;
};

struct spread balance_spread(const struct balance *balance, const struct world *world,
                             enum pastime pastime);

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
/* A sentence on those that are waited for, or NULL. The caller frees it. */
char *balance_blame(const struct balance *balance, const struct world *world);
