#include "sampler/probes/python/lines.h"

/* Pairs of a step in the bytecode and a step in lines, each at the start of a line. */
static int64_t from_lnotab(const struct line_table *table, int64_t offset)
{
    int64_t line = table->first_line, reached = 0;
    for (size_t i = 0; i + 1 < table->size; i += 2) {
        if ((reached += table->bytes[i]) > offset)
            return line;
        line += (int8_t)table->bytes[i + 1];
    }
    return table->whole ? line : 0;
}

/* 3.10's pairs: the length of a range in bytes, and the step to its line. */
static int64_t from_ranges(const struct line_table *table, int64_t offset)
{
    int64_t line = table->first_line, end = 0;
    for (size_t i = 0; i + 1 < table->size; i += 2) {
        bool has_line = (int8_t)table->bytes[i + 1] != INT8_MIN;
        line += has_line ? (int8_t)table->bytes[i + 1] : 0;
        if ((end += table->bytes[i]) > offset)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits to a byte, the lowest first; the lowest of all is the sign. */
static int64_t signed_varint(const uint8_t *bytes, const uint8_t *end)
{
    uint64_t value = 0;
    for (unsigned shift = 0; bytes < end && shift < 36; shift += 6) {
        value |= (uint64_t)(*bytes & 0x3f) << shift;
        if (!(*bytes++ & 0x40))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11. Only an entry's first byte has its top bit set; it holds a kind and a length. */
static int64_t from_locations(const struct line_table *table, int64_t instruction)
{
    enum {
        SAME_LINE = 10,
        NO_COLUMNS = 13,
        LONG_FORM = 14,
        NO_LOCATION = 15
    };
    int64_t line = table->first_line, reached = 0;
    const uint8_t *end = table->bytes + table->size;
    for (const uint8_t *entry = table->bytes; entry < end; entry++) {
        if (!(*entry & 0x80))
            continue;
        int kind = *entry >> 3 & 0xf;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += signed_varint(entry + 1, end);
        else if (kind > SAME_LINE && kind < NO_COLUMNS)
            line += kind - SAME_LINE;
        if ((reached += (*entry & 7) + 1) > instruction)
            return kind == NO_LOCATION || (!table->whole && end - entry < 8) ? 0 : line;
    }
    return 0;
}

uint32_t python_line_of(const struct line_table *table, int32_t instruction)
{
    int64_t line = instruction < 0      ? table->first_line
                   : table->minor < 10  ? from_lnotab(table, instruction)
                   : table->minor == 10 ? from_ranges(table, 2 * (int64_t)instruction)
                                        : from_locations(table, instruction);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
