#include "aggregate/views/resources/thread_variables.h"

#include "base/text.h"

#include <string.h>

/* OpenBLAS and MKL that are built on OpenMP run in its threads, and follow its variable. */
static const struct {
    enum pool_runtime runtime;
    const char *module, *function; /* patterns, of which either is enough */
} signs[] = {
    {POOL_OPENMP, "libgomp*", "gomp_thread_start"},
    {POOL_OPENMP, "libomp*", "__kmp_launch_*"},
    {POOL_OPENMP, "libiomp*", "*._omp_fn.*"},
    {POOL_OPENMP, "libnvomp*", ".omp_outlined.*"},
    {POOL_OPENBLAS, "*openblas*", "blas_thread_server"},
    {POOL_BLIS, "libblis*", "bli_l3_thread_entry"},
    {POOL_RAYON, NULL, "rayon_core::*"},
    {POOL_JULIA, "libjulia-internal*", "jl_threadfun"},
    {POOL_GO, NULL, "runtime.goexit*"},
};

enum pool_runtime pool_runtime_of(const struct stack *stack)
{
    for (uint32_t depth = stack->depth; depth-- > 0;) {
        const struct frame *frame = stack->frames[depth];
        for (size_t i = 0; i < ARRAY_LENGTH(signs); i++)
            if (text_matches(signs[i].function, frame->function) ||
                (signs[i].module && frame->module &&
                 text_matches(signs[i].module, frame->module->name)))
                return signs[i].runtime;
    }
    return POOL_NONE;
}

const char *pool_variable(enum pool_runtime runtime, const char *settings)
{
    static const char *const variables[POOL_RUNTIMES] = {
        [POOL_OPENMP] = "OMP_NUM_THREADS",  [POOL_OPENBLAS] = "OPENBLAS_NUM_THREADS",
        [POOL_BLIS] = "BLIS_NUM_THREADS",   [POOL_RAYON] = "RAYON_NUM_THREADS",
        [POOL_JULIA] = "JULIA_NUM_THREADS", [POOL_GO] = "GOMAXPROCS",
    };
    if (runtime == POOL_OPENMP && settings && strstr(settings, "MKL_NUM_THREADS=") &&
        !strstr(settings, "OMP_NUM_THREADS="))
        return "MKL_NUM_THREADS";
    return variables[runtime];
}
