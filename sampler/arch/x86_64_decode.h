/* Splits x86-64 code into instructions, far enough to follow jumps and the stack pointer. */
#pragma once

#include "sampler/arch/code.h"

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8
};
enum {
    TWO_BYTE = 0x100
}; /* added to an opcode that follows 0F */

struct instruction {
    unsigned length;
    unsigned opcode; /* 0x200 and up in the later maps, and for VEX and EVEX */
    unsigned rex;
    bool has_modrm;
    unsigned mode, reg, rm, sib; /* `reg` and `rm` are without their REX bits */
    int64_t displacement, immediate;
};

/* Decodes the first instruction of `code`. */
bool x86_64_decode(struct code code, struct instruction *instruction);
