/* Decodes A64's integer instructions as far as their flow and the registers that they use. */
#pragma once

#include "sampler/arch/code.h"

/* DWARF's numbers, which up to the stack pointer are the instructions' own. */
enum {
    A64_CALL_NUMBER = 8,
    A64_FP = 29,
    A64_LINK = 30,
    A64_SP = 31,
    A64_PC = 32,
    A64_FLAGS = 33, /* only in the masks below */
};

#define A64_SIZE 4 /* of every instruction */
#define A64_SVC 0xd4000001

enum a64_kind {
    A64_OTHER, /* floating point, vectors, system calls, and all that is not decoded */
    A64_INVALID,
    A64_COMPUTE,
    A64_SPIN_HINT, /* YIELD, WFE, ISB or SB */
    A64_LOAD,
    A64_STORE,
    A64_EXCHANGE, /* SWP, CAS or LDSET: a way to try for a lock, which gives the old value */
    A64_STORE_EXCLUSIVE,
    A64_BRANCH, /* a conditional one */
    A64_JUMP,
    A64_JUMP_INDIRECT,
    A64_CALL,
    A64_CALL_INDIRECT,
    A64_RETURN,
};

struct a64_instruction {
    enum a64_kind kind;
    uint32_t word;
    uint64_t target;                    /* of a branch, a jump or a call */
    uint64_t written, used, addressing; /* a REGISTER_BIT for each; the zero register has none */
    bool writes_back;                   /* it adds `offset` to its base register */
    int32_t offset;                     /* that, or the immediate of an ADD or a SUB */
};

/* 0, which is no instruction, outside the code. */
uint32_t a64_word(struct code code, uint64_t address);
struct a64_instruction a64_decode(struct code code, uint64_t address);

static inline uint32_t a64_bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline int64_t a64_signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return (a64_bits(word, lowest, count) ^ sign) - sign;
}

/* ADD or SUB of an immediate, in 64 bits and without flags. A MOV to or from SP is one. */
static inline bool a64_adds_immediate(uint32_t word, unsigned to, unsigned from)
{
    return (word & 0xbf8003ff) == (0x91000000 | from << 5 | to);
}

/* Past the BTI that a function or a stub may begin with. */
static inline uint64_t a64_skip_landing_pad(struct code code, uint64_t address)
{
    return address + ((a64_word(code, address) & 0xffffff3f) == 0xd503241f ? A64_SIZE : 0);
}
