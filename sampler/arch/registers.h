/* A thread's general registers, any of which can be unknown. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* As both DWARF and libunwind number them. There can be 63. */
#if defined(__x86_64__)
enum {
    REGISTER_RESULT = 0,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    REGISTER_COUNT = 17,
};
#else
#error "stackshot runs on x86-64 only; sampler/arch/arch.h has the porting checklist"
#endif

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
