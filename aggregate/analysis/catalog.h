/*
 * One copy of each module, frame and stack of all the runs. The copies have ids that count from 0,
 * and in them equal strings are the same pointer. Modules and frames last as long as the catalog;
 * a stack lasts until the next catalog_trim, or for as long as stack_hold holds it.
 */
#pragma once

#include "base/stack_cache.h"

/* A zeroed catalog is empty. */
struct catalog {
    struct table strings, modules, frames;
    struct stack_cache stacks;
    VECTOR(const struct frame *) copied; /* of the stack that is being copied */
    /* By the ids of the current run. */
    VECTOR(const struct module *) run_modules;
    VECTOR(const struct frame *) run_frames;
    VECTOR(struct stack_copy) run_stacks;
};

void catalog_deinit(struct catalog *catalog);
/* Ids start again in each run. */
void catalog_begin_run(struct catalog *catalog);
/* Frees the stacks that are not held, if many have been added. */
void catalog_trim(struct catalog *catalog);

/* NULL stays NULL. */
const struct stack *catalog_stack(struct catalog *catalog, const struct stack *stack);
/* For any frame, even one that is of no run. */
const struct frame *catalog_intern_frame(struct catalog *catalog, const struct frame *frame);
