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

uint32_t callers_digest(const struct walk *walk, const struct stack_copy *copy, bool blocked)
{
    uint32_t first = find_mpi_caller(walk);
    if (walk->end != STACK_ROOT || first == walk->depth || (!first && !blocked))
        return 0;
    const struct frame_state *state = &walk->states[first];
    uint64_t size = walk->states[walk->depth - 1].sp - state->sp;
    size = size < MOST_BYTES ? size : MOST_BYTES;
    const uint8_t *bytes = copy_find(copy, state->sp, size);
    if (!bytes || (first && !state->preserved))
        return 0;
    /* A thread that is read from outside shows no registers but those saved on its stack. */
    return digest_bytes(first ? state->preserved : DIGEST_START, bytes, size) % UINT16_MAX + 1;
}
