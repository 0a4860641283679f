/* A thread's general registers, any of which can be unknown. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* They are numbered as by DWARF and libunwind. arch.h names those that differ by processor. */
enum {
    REGISTER_RESULT = 0,
    REGISTER_COUNT = 33, /* on the processor that has most; there can be 63 */
};

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint64_t known; /* a bit for each */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= REGISTER_BIT(number);
}
