#include "sampler/pipeline/callers.h"

#include "base/digest.h"
#include "base/mpi.h"

#define MOST_BYTES (16 << 10)

/* MPI's own frames are of no use: they count the rounds of their polling. */
static uint32_t find_mpi_caller(const struct walk *walk)
{
    const struct image *other = NULL;
    for (uint32_t i = walk->depth; i-- > 0;) {
        const struct image *image = walk->frames[i].image;
        if (image && image != other && mpi_is_library(image->path))
            return i + 1;
        other = image;
    }
    return 0;
}

/* The C library's frames hold leftovers, such as those of binding a symbol at its first call. */
static uint32_t find_library_caller(const struct walk *walk)
{
    for (uint32_t i = 1; i < walk->depth; i++)
        if (walk->frames[i].image != walk->frames[0].image)
            return i;
    return 0;
}

uint32_t callers_digest(const struct walk *walk, const struct stack_copy *copy, bool blocked)
{
    uint32_t above_mpi = find_mpi_caller(walk);
    if (walk->end != STACK_ROOT || above_mpi == walk->depth || (!above_mpi && !blocked))
        return 0;
    uint32_t first = above_mpi ? above_mpi : find_library_caller(walk);
    const struct frame_state *state = &walk->states[first];
    uint64_t size = walk->states[walk->depth - 1].sp - state->sp;
    size = size < MOST_BYTES ? size : MOST_BYTES;
    const uint8_t *bytes = copy_find(copy, state->sp, size);
    if (!bytes || (above_mpi && !state->preserved))
        return 0;
    /* A thread that is read from outside shows no registers but those saved on its stack. */
    return digest_bytes(above_mpi ? state->preserved : DIGEST_START, bytes, size) % UINT16_MAX + 1;
}
