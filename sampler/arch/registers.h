/* A thread's general registers, by DWARF number, any of which can be unknown. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
enum {
    REGISTER_RESULT = 0,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    REGISTER_COUNT = 17,
    STACK_RED_ZONE = 128,         /* bytes below the stack pointer that a leaf may use */
    REGISTERS_PRESERVED = 0xf048, /* a bit for each that a call leaves alone: rbx, rbp, r12-r15 */
};
#define STACK_ADDRESS_LIMIT (UINT64_C(1) << 56) /* user space ends here, with 5-level paging */
#else
#error "stackshot runs on x86-64 only; sampler/arch/arch.h has the porting checklist"
#endif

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
    registers->known |= UINT64_C(1) << number;
}
