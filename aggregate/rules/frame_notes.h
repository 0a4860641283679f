/* What the rules say of one frame, worked out once for each set of names. */
#pragma once

#include "aggregate/rules/rules.h"

/* What matched a condition on frames. */
enum match {
    MATCH_ITSELF = 1 << 0,
    MATCH_CALLEE = 1 << 1, /* the function that it called, which may have left by a tail call */
};

/* The call with which a runtime is entered. Equal names are the same pointer. */
struct runtime_call {
    const char *runtime, *routine;
};

struct frame_notes {
    bool library, system, starter, waiting;
    bool closure;
    bool locking, calls_locking;
    struct runtime_call enters, calls; /* by itself, and by its callee */
    /* Of a lock call, and of a callee that is one: its class, or lacking that its module. */
    const char *lock_class, *called_lock_class;
    uint8_t matches[]; /* enum match, by the condition's index */
};

/* Set `rules` in a zeroed one. All its frames must come from one id space. */
struct frame_cache {
    struct rules *rules;
    struct table by_names;
    VECTOR(const struct frame_notes *) by_id;
};

void frame_cache_deinit(struct frame_cache *cache);
const struct frame_notes *frame_cache_get(struct frame_cache *cache, const struct frame *frame);
