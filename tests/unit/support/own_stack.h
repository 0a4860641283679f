/* Walks copies of the test's own stack. */
#pragma once

#include "sampler/target/live.h"
#include "sampler/unwind/unwind.h"

enum {
    OWN_STACK_SIZE = 256 << 10
};

struct own_stack {
    struct registers registers;
    struct stack_piece piece;
    uint8_t bytes[OWN_STACK_SIZE];
};

/* Copies the registers, and the stack as far as it is mapped. The leaf is this function. */
void own_stack_capture(struct own_stack *stack);

struct own_unwinder {
    struct image_cache *cache;
    struct space *space;
    struct unwinder *unwinder;
    struct walk walk;
};

void own_unwinder_init(struct own_unwinder *own);
void own_unwinder_deinit(struct own_unwinder *own);
/* Walks in a batch of its own, knowing only the registers that have a bit in `known`. */
const struct walk *own_walk(struct own_unwinder *own, const struct own_stack *stack,
                            uint64_t known);

#define ALL_REGISTERS UINT64_MAX
#define ONLY_PC_AND_SP (UINT64_C(1) << REGISTER_PC | UINT64_C(1) << REGISTER_SP)
