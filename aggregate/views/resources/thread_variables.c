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

#define STUDIED (1U << ARRAY_LENGTH(signs))
_Static_assert(STUDIED <= UINT16_MAX, "a bit for each sign");

/* A bit for each sign that the frame's names fit. */
static unsigned signs_of(struct frame_signs *cache, const struct frame *frame)
{
    uint16_t *known = VECTOR_AT(cache, frame->id);
    if (*known)
        return *known;
    for (size_t i = 0; i < ARRAY_LENGTH(signs); i++)
        if (fits(signs[i].function, frame->function) ||
            (frame->module && fits(signs[i].module, frame->module->name)))
            *known |= 1U << i;
    return *known |= STUDIED;
}

/* A thread that only calls into a runtime, as each with a team of one does, is not of its pool. */
enum pool_runtime pool_runtime_of(struct frame_signs *cache, const struct stack *stack)
{
    unsigned height = 0;
    for (uint32_t depth = stack->depth; depth-- > 0 && height <= RUST_ENTRY;) {
        const struct frame *frame = stack->frames[depth];
        height += !(frame->flags & FRAME_INLINE);
        unsigned found = signs_of(cache, frame);
        for (size_t i = 0; found != STUDIED && i < ARRAY_LENGTH(signs); i++)
            if (height <= signs[i].within && found >> i & 1)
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
