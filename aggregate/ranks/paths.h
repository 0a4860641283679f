/* The call paths of all ranks, down to the MPI routine, merged into one tree. */
#pragma once

#include "aggregate/ranks/balance.h"
#include "aggregate/ranks/glance.h"

/* A zeroed one is empty. */
struct paths {
    struct table nodes;
    VECTOR(struct node *) by_stack;   /* the end of each stack's path, by its id */
    VECTOR(struct visits) by_process; /* by id */
};

void paths_deinit(struct paths *paths);
void paths_add(struct paths *paths, const struct glance *glance);

/* Adds the sheet `rank_tree`. Branches that matter neither to the world nor to a rank are cut. */
void paths_report(struct paths *paths, const struct world *world, struct sheets *sheets);
