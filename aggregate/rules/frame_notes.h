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

/* What sort of lock a call takes. Equal ones are the same pointer. */
struct lock_class {
    const char *name; /* NULL for functions of no class: those of one module count as one sort */
    bool guard;       /* the call is a constructor's, a destructor's or a template's */
};

struct frame_notes {
    bool library, system, starter, waiting, interpreter;
    bool closure, progress, rank;
    const char *helper, *loader; /* the name on such a line, or NULL */
    bool locking, calls_locking;
    bool names_what_it_locks;          /* as lock_accounts does, and no wrapper of any lock would */
    struct runtime_call enters, calls; /* by itself, and by its callee */
    const struct lock_class *lock_class,
        *called_lock_class; /* of a lock call, and of such a callee */
    uint8_t matches[];      /* enum match, by the condition's index */
};

/* Set `rules` in a zeroed one. All its frames must come from one id space. */
struct frame_cache {
    struct rules *rules;
    struct table by_names, lock_classes;
    VECTOR(const struct frame_notes *) by_id;
};

void frame_cache_deinit(struct frame_cache *cache);
const struct frame_notes *frame_cache_get(struct frame_cache *cache, const struct frame *frame);
