/* Follows the chain of frames of a thread that stands still. */
#pragma once

#include "sampler/messages/raw_sample.h"
#include "sampler/probes/python/stack_copy.h"

struct chained_frame {
    uint64_t code, anchor;
    uint64_t instruction; /* an index up to 3.10, and then an address */
    int32_t bytecode_index;
    bool of_generator;
};

/* A zeroed one is empty. */
struct frame_chain {
    VECTOR(struct chained_frame) frames; /* innermost first */
    uint64_t outermost_anchor;
    bool truncated;
};

/* Adds the frames of one state. False if they make no sense. `raw` saves reading its stack. */
bool python_frames_follow(const struct python_layout *layout, const struct target_reader *target,
                          const struct raw_sample *raw, const struct python_state *state,
                          struct frame_chain *chain);
