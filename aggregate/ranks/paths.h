/* The call paths of all ranks, down to the routine that they call, merged into one tree. */
#pragma once

#include "aggregate/ranks/balance.h"
#include "aggregate/ranks/rank_sample.h"

/* A zeroed one is empty. */
struct paths {
    struct table nodes;
    VECTOR(struct path_end) by_stack; /* by its id */
    VECTOR(struct visits) by_process; /* by id */
};

void paths_deinit(struct paths *paths);
void paths_add(struct paths *paths, const struct rank_sample *rank_sample);

/* Adds the table `rank_tree`. Branches that matter neither to the world nor to a rank are cut. */
void paths_report(struct paths *paths, const struct world *world, struct view_tables *tables);
