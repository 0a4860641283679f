/* Turns registers and a copy of a stack into code locations. Knows nothing of ptrace or names. */
#pragma once

#include "base/limits.h"
#include "base/sample.h"
#include "sampler/arch/arch.h"
#include "sampler/unwind/space.h"

/* A copy is a few pieces: the top of the stack, and windows beyond huge frames or another stack. */
struct stack_piece {
    uint64_t address;
    size_t size;
    const uint8_t *bytes;
};

struct frame_state {
    uint64_t sp;
    uint64_t preserved; /* a digest of the registers that calls leave alone; 0 if one is unknown */
};

struct walk {
    struct frame_state states[LIMIT_FRAMES];
    struct location frames[LIMIT_FRAMES]; /* leaf first */
    uint32_t depth;                       /* at least 1 */
    enum stack_end end;
    bool wants_registers; /* the leaf's caller is known, but not which of its calls this is */
    /* STACK_COPY_SHORT: the address that was wanted. Otherwise the end of the last stack word
     * that was read, which is how far the next copy must reach. */
    uint64_t reach;
};

struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *unwinder);

/* `registers` has at least the PC and SP; a thread that was read from outside has no more. */
void unwinder_walk(struct unwinder *unwinder, struct space *space,
                   const struct registers *registers, const struct stack_piece *pieces,
                   size_t piece_count, struct walk *walk);
