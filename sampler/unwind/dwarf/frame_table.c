#include "sampler/unwind/dwarf/frame_table.h"

#include <dwarf.h>
#include <string.h>

enum {
    CODE_ADDRESS = 0x10000000,
    MAX_FUNCTION = 0x10000000,
    KEPT_BITS = 0xfff, /* the rule for a PLT stub depends on the low bits of the PC */
};

void frame_table_deinit(struct frame_table *table)
{
    VECTOR_DEINIT(&table->contents.bytes);
}

static void append_number(struct byte_buffer *buffer, uint64_t number, size_t size)
{
    byte_buffer_append(buffer, &number, size);
}

static void patch_number(struct byte_buffer *buffer, size_t offset, uint32_t number)
{
    memcpy(buffer->bytes.items + offset, &number, sizeof number);
}

/* Completes the entry whose length field is at `start`. */
static bool finish_entry(struct byte_buffer *buffer, size_t start, struct code instructions)
{
    if (!validate_instructions(instructions, buffer))
        return false;
    while (buffer->bytes.count % sizeof(uint64_t))
        append_number(buffer, DW_CFA_nop, 1);
    patch_number(buffer, start, buffer->bytes.count - start - 4);
    return true;
}

static bool append_cie(struct byte_buffer *buffer, const struct fde *fde)
{
    if (fde->code_alignment > 63 || fde->data_alignment < -64 || fde->data_alignment > 63)
        return false;
    const uint8_t fields[] = {1,    /* version */
                              '\0', /* augmentation */
                              fde->code_alignment, fde->data_alignment & 0x7f, arch.return_column,
                              /* libunwind asserts that there is a rule for the CFA. */
                              DW_CFA_def_cfa, REGISTER_SP, arch.call_pushes};
    size_t start = buffer->bytes.count;
    append_number(buffer, 0, 8); /* length and id */
    byte_buffer_append(buffer, fields, sizeof fields);
    /* libdw's defaults differ from libunwind's, and have left out a preserved register. */
    for (unsigned number = 0; number < arch.register_count; number++)
        if (number != REGISTER_SP)
            byte_buffer_append(buffer, (uint8_t[]){DW_CFA_same_value, number}, 2);
    return finish_entry(buffer, start, fde->common);
}

bool frame_table_load(struct frame_table *table, const struct fde *fde, uint64_t address)
{
    struct byte_buffer *buffer = &table->contents;
    uint64_t start = CODE_ADDRESS + (fde->start & KEPT_BITS);
    table->pc = start + (address - fde->start);
    buffer->bytes.count = 0;
    append_number(buffer, start - FRAME_TABLE_ADDRESS, FRAME_TABLE_INDEX_SIZE);
    if (fde->end - fde->start > MAX_FUNCTION || !append_cie(buffer, fde))
        return false;
    size_t fde_offset = buffer->bytes.count;
    patch_number(buffer, 4, fde_offset);
    append_number(buffer, 0, 4);
    append_number(buffer, fde_offset + 4 - FRAME_TABLE_INDEX_SIZE, 4);
    append_number(buffer, start, 8);
    append_number(buffer, fde->end - fde->start, 8);
    return finish_entry(buffer, fde_offset, fde->own);
}
