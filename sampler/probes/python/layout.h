/* Where one build of CPython keeps what is read of it. */
#pragma once

#include "sampler/probes/python/fields.h"
#include "sampler/target/target.h"

#include <string.h>

#define PYTHON_OLDEST_MINOR 6
#define PYTHON_NEWEST_MINOR 15

/* The first bytes of a thread state, a frame, a code object or a string have all their fields. */
#define PYTHON_HEAD_SIZE 256

struct python_layout {
    uint8_t minor; /* of Python 3 */
    bool free_threaded;
    uint16_t at[PYTHON_FIELDS];
};

/* As that version's headers have it. False if it is not known. */
bool python_layout_of_version(unsigned minor, bool free_threaded, struct python_layout *layout);
/* From 3.13: the same, corrected by the _Py_DebugOffsets at the start of _PyRuntime. */
bool python_layout_read(const struct target_reader *target, uint64_t runtime,
                        struct python_layout *layout);

static inline uint64_t word_at(const uint8_t *bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static inline int32_t int_at(const uint8_t *bytes, size_t offset)
{
    int32_t number;
    memcpy(&number, bytes + offset, sizeof number);
    return number;
}

/* 0 if it cannot be read. */
static inline uint64_t read_word(const struct target_reader *target, uint64_t address)
{
    uint64_t word;
    return target_read_exactly(target, address, &word, sizeof word) ? word : 0;
}
