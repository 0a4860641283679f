#include "sampler/arch/x86_64_effects.h"

enum {
    WORD = 8,
    RSP = 4
};

bool x86_64_writes(const struct instruction *in, unsigned number)
{
    unsigned op = in->opcode;
    if (op >= 0xb8 && op <= 0xbf)
        return x86_64_opcode_register(in) == number;
    if (op == 0x87 && in->mode == 3 && x86_64_rm(in) == number)
        return true;
    bool arithmetic = op < 0x38 && in->has_modrm;
    if ((arithmetic && (op & 7) == 3) || op == 0x8b || op == 0x8d || op == 0x63 || op == 0x87)
        return x86_64_reg(in) == number;
    bool to_rm = (arithmetic && (op & 7) == 1) || op == 0x89 || op == 0xc7 ||
                 ((op == 0x81 || op == 0x83) && in->reg != 7);
    return to_rm && in->mode == 3 && x86_64_rm(in) == number;
}

bool x86_64_stack_rise(const struct instruction *in, int64_t *rise)
{
    unsigned op = in->opcode;
    *rise = 0;
    if ((op >= 0x50 && op <= 0x57) || op == 0x68 || op == 0x6a || op == 0x9c ||
        (op == 0xff && in->reg == 6))
        *rise = -WORD;
    else if ((op >= 0x58 && op <= 0x5f) || op == 0x8f || op == 0x9d)
        *rise = WORD;
    else if (x86_64_writes(in, RSP) && (op == 0x81 || op == 0x83) && (in->reg == 0 || in->reg == 5))
        *rise = in->reg ? -in->immediate : in->immediate;
    else if (x86_64_writes(in, RSP))
        return false;
    return true;
}

bool x86_64_is_branch(const struct instruction *in)
{
    unsigned op = in->opcode;
    return (op >= 0x70 && op <= 0x7f) || (op >= TWO_BYTE + 0x80 && op <= TWO_BYTE + 0x8f);
}

bool x86_64_is_trap(const struct instruction *in)
{
    unsigned op = in->opcode;
    return op == 0xcc || op == 0xf4 || op == TWO_BYTE + 0x0b || op == 0x00; /* or unused memory */
}
