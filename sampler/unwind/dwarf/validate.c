#include "sampler/unwind/dwarf/validate.h"

#include "sampler/arch/arch.h"
#include "sampler/unwind/dwarf/reader.h"

#include <dwarf.h>

enum {
    MAX_INSTRUCTIONS = 1 << 20,
    MAX_EXPRESSION = 256,
    MAX_REMEMBERED = 32
};

/*
 * The operands of each instruction that is allowed. t: the register that it is about; r: another
 * register; n: a LEB128 number; 1 to 8: so many bytes; e: an expression.
 */
static const char *const instruction_operands[] = {
    [DW_CFA_nop] = "",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "tn",
    [DW_CFA_restore_extended] = "t",
    [DW_CFA_undefined] = "t",
    [DW_CFA_same_value] = "t",
    [DW_CFA_register] = "tr",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "e",
    [DW_CFA_expression] = "te",
    [DW_CFA_offset_extended_sf] = "tn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "tn",
    [DW_CFA_val_offset_sf] = "tn",
    [DW_CFA_val_expression] = "te",
    [DW_CFA_GNU_window_save] = "", /* on aarch64, the return address is signed or no longer so */
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "tn",
};

/* What compilers, linkers and hand-written assembly use: no branch and no division. */
static const char *const operation_operands[] = {
    [DW_OP_deref] = "",    [DW_OP_const1u] = "1",     [DW_OP_const1s] = "1", [DW_OP_const2u] = "2",
    [DW_OP_const2s] = "2", [DW_OP_const4u] = "4",     [DW_OP_const4s] = "4", [DW_OP_const8u] = "8",
    [DW_OP_const8s] = "8", [DW_OP_constu] = "n",      [DW_OP_consts] = "n",  [DW_OP_drop] = "",
    [DW_OP_and] = "",      [DW_OP_minus] = "",        [DW_OP_mul] = "",      [DW_OP_or] = "",
    [DW_OP_plus] = "",     [DW_OP_plus_uconst] = "n", [DW_OP_shl] = "",      [DW_OP_shr] = "",
    [DW_OP_ge] = "",
};

void byte_buffer_append(struct byte_buffer *buffer, const void *bytes, size_t size)
{
    VECTOR_RESERVE(&buffer->bytes, buffer->bytes.count + size);
    memcpy(buffer->bytes.items + buffer->bytes.count, bytes, size);
    buffer->bytes.count += size;
}

static void skip_number(struct reader *reader, char operand)
{
    if (operand == 'n')
        read_uleb128(reader);
    else if (operand)
        read_block(reader, operand - '0');
}

static bool validate_expression(struct code expression)
{
    struct reader reader = {.rest = expression};
    if (expression.size == 0 || expression.size > MAX_EXPRESSION)
        return false;
    while (reader.rest.size) {
        unsigned operation = read_unsigned(&reader, 1);
        if (operation >= DW_OP_breg0 && operation < DW_OP_breg0 + arch.register_count)
            skip_number(&reader, 'n');
        else if (operation < ARRAY_LENGTH(operation_operands) && operation_operands[operation])
            skip_number(&reader, operation_operands[operation][0]);
        else if (operation < DW_OP_lit0 || operation > DW_OP_lit31)
            return false;
    }
    return !reader.failed;
}

/* Steps over the operands, and returns the register that the instruction is about, or 0. */
static uint64_t validate_operands(struct reader *reader, unsigned opcode)
{
    if (opcode >= DW_CFA_advance_loc) {
        skip_number(reader, (opcode & 0xc0) == DW_CFA_offset ? 'n' : '\0');
        return opcode >= DW_CFA_offset ? opcode & 0x3f : 0;
    }
    if (opcode >= ARRAY_LENGTH(instruction_operands) || !instruction_operands[opcode])
        return reader_fail(reader);
    uint64_t subject = 0;
    for (const char *operand = instruction_operands[opcode]; *operand; operand++) {
        if (*operand == 't')
            subject = read_uleb128(reader);
        else if (*operand != 'r' && *operand != 'e')
            skip_number(reader, *operand);
        else if (*operand == 'e' && subject >= arch.register_count) /* as of an SVE register */
            read_block(reader, read_uleb128(reader));
        else if (*operand == 'r' ? read_uleb128(reader) >= arch.register_count
                                 : !validate_expression(read_block(reader, read_uleb128(reader))))
            reader_fail(reader);
    }
    return subject;
}

bool validate_instructions(struct code instructions, struct byte_buffer *validated)
{
    if (instructions.size == 0 || instructions.size > MAX_INSTRUCTIONS)
        return instructions.size == 0;
    /* The copy is what gets checked, since the file can change under us. */
    size_t kept = validated->bytes.count;
    byte_buffer_append(validated, instructions.bytes, instructions.size);
    struct reader reader = {.rest = {validated->bytes.items + kept, instructions.size, 0}};
    for (int remembered = 0; reader.rest.size;) {
        struct code before = reader.rest;
        unsigned opcode = read_unsigned(&reader, 1);
        uint64_t subject = validate_operands(&reader, opcode);
        remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
        if (reader.failed || remembered < 0 || remembered > MAX_REMEMBERED)
            return false;
        if (subject < arch.register_count && opcode != DW_CFA_GNU_window_save) {
            memmove(validated->bytes.items + kept, before.bytes, before.size - reader.rest.size);
            kept += before.size - reader.rest.size;
        }
    }
    validated->bytes.count = kept;
    return true;
}
