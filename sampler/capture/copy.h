/* Copies as much of a thread's stack as its earlier walks have shown to be needed. */
#pragma once

#include "sampler/unwind/unwind.h"

#include <stdatomic.h>

#define COPY_WINDOWS 15
#define COPY_WINDOW_SIZE (32 << 10)
#define COPY_FIRST_SIZE (256 << 10) /* of a stack whose root is not known yet */
#define COPY_SCRATCH_SIZE (COPY_FIRST_SIZE + COPY_WINDOWS * COPY_WINDOW_SIZE)

/* Walks write it while shots read it. Any mix of old and new values is a usable plan. */
struct copy_plan {
    _Atomic uint64_t top;                   /* where the last walk stopped reading; 0 if unknown */
    _Atomic uint64_t windows[COPY_WINDOWS]; /* addresses beyond huge frames, or on another stack */
    unsigned next_window;
};

struct stack_copy {
    size_t count, size;
    struct stack_piece pieces[1 + COPY_WINDOWS];
};

/* The pieces lie one after the other in `scratch`, which has COPY_SCRATCH_SIZE bytes. */
void copy_stack(const struct copy_plan *plan, pid_t tid, uint64_t sp, uint8_t *scratch,
                struct stack_copy *copy);

/* Brings the way to a thread's stack into the caches, so that a copy just after is quicker. */
void copy_rehearse(const struct copy_plan *plan, pid_t tid, uint8_t *scratch);

/* NULL unless one piece has all `size` bytes. */
const uint8_t *copy_find(const struct stack_copy *copy, uint64_t address, size_t size);

/* Returns whether another copy would now get further than this walk did. */
bool copy_plan_learn(struct copy_plan *plan, const struct walk *walk,
                     const struct stack_copy *copy);
