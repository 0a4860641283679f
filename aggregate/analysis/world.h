/* Sorts ranks into worlds: the ranks of one launch, which wait for one another. */
#pragma once

#include "aggregate/analysis/analysis.h"

struct world {
    const struct known_process *const *members; /* by rank; one may come more than once */
    size_t count;
    size_t ranks_seen;
    size_t ranks;              /* that were launched, or 0 if that is not known */
    double seconds;            /* sampled, over all members */
    int64_t first_ns, last_ns; /* its shots, in Unix time */
    bool superseded;           /* by a launch that was first seen after its last shot */
};

struct worlds {
    VECTOR(struct world) all; /* the most sampled first */
    VECTOR(const struct known_process *) members;
};

void worlds_init(struct worlds *worlds, const struct analysis *analysis);
void worlds_deinit(struct worlds *worlds);

/* The only one that is not superseded, or NULL. */
const struct world *worlds_current(const struct worlds *worlds);
/* Whether that process is a rank of one that is. */
bool worlds_supersede(const struct worlds *worlds, const char *host, int32_t pid);
