#include "aggregate/views/resources/thread_variables.h"

#include "base/text.h"

#include <string.h>

/* A thread's entry function lies above clone and start_thread; Rust's lies above its library's. */
#define ENTRY 3
#define RUST_ENTRY 10

/* OpenBLAS and MKL that are built on OpenMP run in its threads, and follow its variable. */
static const struct {
    enum pool_runtime runtime;
    unsigned within;               /* machine frames from the root */
    const char *module, *function; /* patterns, of which either is enough */
} signs[] = {
    {POOL_OPENMP, ENTRY, "libgomp*", "gomp_thread_start"},
    {POOL_OPENMP, ENTRY, "libomp*", "__kmp_launch_*"},
    {POOL_OPENMP, ENTRY, "libiomp*", NULL},
    {POOL_OPENMP, ENTRY, "libnvomp*", NULL},
    {POOL_OPENBLAS, ENTRY, "*openblas*", "blas_thread_server"},
    {POOL_BLIS, ENTRY, "libblis*", "bli_l3_thread_entry"},
    {POOL_RAYON, RUST_ENTRY, NULL, "rayon_core::registry::*"},
    {POOL_JULIA, ENTRY, "libjulia-internal*", "jl_threadfun"},
    {POOL_GO, ENTRY, NULL, "runtime.goexit*"},
};

static bool fits(const char *pattern, const char *name)
{
    return pattern && text_matches(pattern, name);
}

/* A thread that only calls into a runtime, as each with a team of one does, is not of its pool. */
enum pool_runtime pool_runtime_of(const struct stack *stack)
{
    unsigned height = 0;
    for (uint32_t depth = stack->depth; depth-- > 0 && height <= RUST_ENTRY;) {
        const struct frame *frame = stack->frames[depth];
        height += !(frame->flags & FRAME_INLINE);
        for (size_t i = 0; i < ARRAY_LENGTH(signs); i++)
            if (height <= signs[i].within &&
                (fits(signs[i].function, frame->function) ||
                 (frame->module && fits(signs[i].module, frame->module->name))))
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
