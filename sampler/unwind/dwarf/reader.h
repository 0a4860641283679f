/* Reads DWARF's numbers from untrusted bytes. After a failure, reads give 0 and nothing is left. */
#pragma once

#include "sampler/arch/arch.h"

#include <string.h>

struct reader {
    struct code rest;
    bool failed;
};

static inline uint64_t reader_fail(struct reader *reader)
{
    *reader = (struct reader){.failed = true};
    return 0;
}

static inline struct code read_block(struct reader *reader, uint64_t size)
{
    if (size > reader->rest.size)
        size = reader_fail(reader);
    struct code block = {reader->rest.bytes, size, reader->rest.address};
    reader->rest = code_from(reader->rest, block.address + size);
    return block;
}

/* Little-endian, of up to 8 bytes. */
static inline uint64_t read_unsigned(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    struct code block = read_block(reader, size);
    if (block.size)
        memcpy(&value, block.bytes, block.size);
    return value;
}

/* Steps over a signed one just as well. */
static inline uint64_t read_uleb128(struct reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = read_unsigned(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return reader_fail(reader);
}
