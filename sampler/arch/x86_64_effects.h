/* What a decoded instruction does to the registers, the stack and the flow of control. */
#pragma once

#include "sampler/arch/x86_64_decode.h"

/* The registers that it names, as instructions number them. */
static inline unsigned x86_64_reg(const struct instruction *in)
{
    return in->reg + (in->rex & REX_R ? 8 : 0);
}

static inline unsigned x86_64_rm(const struct instruction *in)
{
    return in->rm + (in->rex & REX_B ? 8 : 0);
}

static inline unsigned x86_64_opcode_register(const struct instruction *in)
{
    return (in->opcode & 7) + (in->rex & REX_B ? 8 : 0);
}

/* Only the common forms, and not POP: what comes of a miss is checked against the stack. */
bool x86_64_writes(const struct instruction *in, unsigned number);
/* How far it raises the stack pointer, calls and returns apart. False if that cannot be told. */
bool x86_64_stack_rise(const struct instruction *in, int64_t *rise);
/* A conditional one. */
bool x86_64_is_branch(const struct instruction *in);
bool x86_64_is_trap(const struct instruction *in);
