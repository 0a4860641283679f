/*
 * One lasting copy of each module, frame and stack of all the runs. The copies have ids that
 * count from 0, and in them equal strings are the same pointer.
 */
#pragma once

#include "base/sample.h"
#include "base/table.h"
#include "base/vector.h"

/* A zeroed catalog is empty. */
struct catalog {
    struct table strings, modules, frames, stacks;
    /* By the ids of the current run. */
    VECTOR(const struct frame *) run_frames;
    VECTOR(const struct stack *) run_stacks;
};

void catalog_deinit(struct catalog *catalog);
/* Ids start again in each run. */
void catalog_begin_run(struct catalog *catalog);
/* NULL stays NULL. */
const struct stack *catalog_stack(struct catalog *catalog, const struct stack *stack);
const struct frame *catalog_frame(struct catalog *catalog, const struct frame *frame);
