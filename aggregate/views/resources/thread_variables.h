/* The runtimes that start a thread for each CPU, and the variables that tell them otherwise. */
#pragma once

#include "base/sample.h"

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

/* The runtime that started the thread whose stack this is. */
enum pool_runtime pool_runtime_of(const struct stack *stack);
/* Of the variables in `settings`, one that overrides the runtime's usual one; or that. */
const char *pool_variable(enum pool_runtime runtime, const char *settings);
