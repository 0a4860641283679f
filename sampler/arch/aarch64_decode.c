#include "sampler/arch/aarch64_decode.h"

#include "sampler/arch/registers.h"

#include <string.h>

#define FLAGS REGISTER_BIT(A64_FLAGS)

/* Where each operand's register is in an instruction. */
enum {
    RD = 0,
    RN = 5,
    RT2 = 10,
    RM = 16
};

uint32_t a64_word(struct code code, uint64_t address)
{
    uint32_t word = 0;
    code = code_from(code, address);
    if (code.size >= sizeof word && address % A64_SIZE == 0)
        memcpy(&word, code.bytes, sizeof word);
    return word;
}

/* Number 31 is the stack pointer in some operands, and the zero register in the others. */
static uint64_t register_or_sp(uint32_t word, unsigned operand)
{
    return REGISTER_BIT(a64_bits(word, operand, 5));
}

static uint64_t register_or_zero(uint32_t word, unsigned operand)
{
    return register_or_sp(word, operand) & ~REGISTER_BIT(A64_SP);
}

static uint64_t destination(uint32_t word, bool sets_flags, bool may_be_sp)
{
    return sets_flags  ? register_or_zero(word, RD) | FLAGS
           : may_be_sp ? register_or_sp(word, RD)
                       : register_or_zero(word, RD);
}

static void decode_with_immediate(struct a64_instruction *in)
{
    uint32_t word = in->word;
    unsigned group = a64_bits(word, 23, 3), operation = a64_bits(word, 29, 2);
    in->kind = A64_COMPUTE;
    in->written = register_or_zero(word, RD);
    if (group == 2) { /* ADD, SUB */
        int32_t size = (int32_t)a64_bits(word, 10, 12) << 12 * a64_bits(word, 22, 1);
        in->offset = operation & 2 ? -size : size;
        in->used = register_or_sp(word, RN);
        in->written = destination(word, operation & 1, true);
    } else if (group == 4) { /* AND, ORR, EOR */
        in->used = register_or_zero(word, RN);
        in->written = destination(word, operation == 3, true);
    } else if (group == 5) { /* MOVZ, MOVN, MOVK */
        in->used = operation == 3 ? in->written : 0;
    } else if (group > 2) { /* bit fields */
        in->used = register_or_zero(word, RN) | (group == 7 ? register_or_zero(word, RM) : 0) |
                   (operation == 1 ? in->written : 0);
    }
}

static void decode_with_registers(struct a64_instruction *in)
{
    uint32_t word = in->word;
    unsigned group = a64_bits(word, 21, 8);
    in->kind = A64_COMPUTE;
    in->used = register_or_zero(word, RN) | register_or_zero(word, RM);
    in->written = register_or_zero(word, RD);
    if (group >> 3 == 0x0a) { /* AND, ORR, EOR */
        in->written = destination(word, a64_bits(word, 29, 2) == 3, false);
    } else if (group >> 3 == 0x0b) { /* ADD, SUB, whose extended form can name SP */
        in->written = destination(word, a64_bits(word, 29, 1), group & 1);
    } else if (group == 0xd2) { /* CCMP */
        in->used = (a64_bits(word, 11, 1) ? register_or_zero(word, RN) : in->used) | FLAGS;
        in->written = FLAGS;
    } else if (group == 0xd4 || group == 0xd0) { /* CSEL, ADC */
        in->used |= FLAGS;
    } else if (group >> 3 == 0x1b) { /* MADD */
        in->used |= register_or_zero(word, RT2);
    }
}

static void set_transfer(struct a64_instruction *in, bool loads, uint64_t registers)
{
    bool vector = a64_bits(in->word, 26, 1);
    in->kind = vector ? A64_OTHER : loads ? A64_LOAD : A64_STORE;
    if (!vector)
        *(loads ? &in->written : &in->used) = registers;
}

static void decode_exclusive(struct a64_instruction *in)
{
    uint64_t value = register_or_zero(in->word, RD), other = register_or_zero(in->word, RM);
    bool ordered = a64_bits(in->word, 23, 1), loads = a64_bits(in->word, 22, 1);
    if (a64_bits(in->word, 21, 1)) { /* CAS, or one of a pair */
        in->kind = ordered ? A64_EXCHANGE : A64_OTHER;
        in->used = value | other;
        in->written = other;
    } else if (loads || ordered) {
        set_transfer(in, loads, value);
    } else {
        in->kind = A64_STORE_EXCLUSIVE;
        in->used = value;
        in->written = other;
    }
}

static void decode_atomic(struct a64_instruction *in)
{
    enum {
        LDSET = 3,
        SWP = 8,
        LDAPR = 12
    };
    unsigned operation = a64_bits(in->word, 12, 4);
    in->kind = operation == LDAPR                       ? A64_LOAD
               : operation == SWP || operation == LDSET ? A64_EXCHANGE
                                                        : A64_STORE;
    in->used = register_or_zero(in->word, RM);
    in->written = register_or_zero(in->word, RD);
}

static void decode_memory_access(struct a64_instruction *in)
{
    uint32_t word = in->word;
    uint64_t value = register_or_zero(word, RD);
    bool vector = a64_bits(word, 26, 1), loads = a64_bits(word, 22, 2);
    in->addressing = register_or_sp(word, RN);
    if ((word & 0x3f000000) == 0x08000000) {
        decode_exclusive(in);
    } else if ((word & 0x3b000000) == 0x18000000) { /* a literal */
        in->addressing = 0;
        set_transfer(in, true, value);
    } else if ((word & 0x3a000000) == 0x28000000) { /* a pair */
        unsigned scale = 2 + (vector ? a64_bits(word, 30, 2) : a64_bits(word, 31, 1));
        set_transfer(in, a64_bits(word, 22, 1), value | register_or_zero(word, RT2));
        in->writes_back = a64_bits(word, 23, 1);
        in->offset = (int32_t)a64_signed_bits(word, 15, 7) * (1 << scale);
    } else if ((word & 0x3f200c00) == 0x38200000) {
        decode_atomic(in);
    } else if ((word & 0xfec00000) == 0xf8800000) { /* PRFM */
        in->kind = A64_COMPUTE;
    } else if ((word & 0x3a000000) == 0x38000000 || (word & 0x3f200c00) == 0x19000000) {
        set_transfer(in, loads, value);
        if ((word & 0x3b200c00) == 0x38200800)
            in->addressing |= register_or_zero(word, RM);
        in->writes_back = (word & 0x3b200400) == 0x38000400;
        in->offset = in->writes_back ? (int32_t)a64_signed_bits(word, 12, 9) : 0;
    }
}

static void decode_control(struct a64_instruction *in, uint64_t address)
{
    uint32_t word = in->word;
    if ((word & 0x7c000000) == 0x14000000) {
        in->kind = word >> 31 ? A64_CALL : A64_JUMP;
        in->target = address + A64_SIZE * a64_signed_bits(word, 0, 26);
    } else if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) { /* B.cond, CBZ, TBZ */
        in->kind = A64_BRANCH;
        in->used = word >> 24 == 0x54 ? FLAGS : register_or_zero(word, RD);
        in->target = address + A64_SIZE * a64_signed_bits(word, 5, a64_bits(word, 25, 1) ? 14 : 19);
    } else if ((word & 0xfe9f0000) == 0xd61f0000) { /* with or without authentication */
        static const enum a64_kind kinds[] = {A64_JUMP_INDIRECT, A64_CALL_INDIRECT, A64_RETURN,
                                              A64_OTHER};
        in->kind = kinds[a64_bits(word, 21, 2)];
    } else if ((word & 0xffffe01f) == 0xd503201f) { /* hints and barriers */
        bool spins =
            word == 0xd503203f || word == 0xd503205f || word == 0xd5033fdf || word == 0xd50330ff;
        in->kind = spins ? A64_SPIN_HINT : A64_COMPUTE;
    } else if (word >> 20 == 0xd53) { /* MRS */
        in->kind = A64_COMPUTE;
        in->written = register_or_zero(word, RD);
    } else if ((word & 0xffe0001f) == 0xd4200000) { /* BRK */
        in->kind = A64_INVALID;
    }
}

struct a64_instruction a64_decode(struct code code, uint64_t address)
{
    struct a64_instruction in = {.word = a64_word(code, address)};
    if (in.word >> 16 == 0)
        in.kind = A64_INVALID;
    else if ((in.word & 0x1c000000) == 0x10000000)
        decode_with_immediate(&in);
    else if ((in.word & 0x1c000000) == 0x14000000)
        decode_control(&in, address);
    else if ((in.word & 0x0a000000) == 0x08000000)
        decode_memory_access(&in);
    else if ((in.word & 0x0e000000) == 0x0a000000)
        decode_with_registers(&in);
    else if ((in.word & 0xffa0f800) == 0x04205000) /* SVE's ADDVL and ADDPL */
        in.written = register_or_sp(in.word, RD);
    return in;
}
