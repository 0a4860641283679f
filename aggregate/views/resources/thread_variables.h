/* The runtimes that start a thread for each CPU, and the variables that tell them otherwise. */
#pragma once

#include "base/sample.h"
#include "base/vector.h"

enum pool_runtime {
    POOL_NONE,
    POOL_OPENMP,
    POOL_OPENBLAS,
    POOL_BLIS,
    POOL_RAYON,
    POOL_JULIA,
    POOL_GO,
    POOL_RUNTIMES,
};

/* What each frame's names tell, by its id. A zeroed one is empty; VECTOR_DEINIT frees it. */
struct frame_signs {
    uint16_t *items;
    size_t count, capacity;
};

/* The runtime that started the thread whose stack, a catalog's, this is. */
enum pool_runtime pool_runtime_of(struct frame_signs *cache, const struct stack *stack);
/* Of the variables in `settings`, one that overrides the runtime's usual one; or that. */
const char *pool_variable(enum pool_runtime runtime, const char *settings);
