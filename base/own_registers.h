/* Stores the registers from which the calling function's own stack can be unwound. */
#pragma once

#include <stdint.h>

/* Those that a call preserves, SP and the PC, each at its DWARF number. Returns SP. */
static inline __attribute__((always_inline)) uint64_t own_registers_store(uint64_t *registers)
{
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbx, 3*8(%0); mov %%rbp, 6*8(%0); mov %%rsp, 7*8(%0);"
                     "mov %%r12, 12*8(%0); mov %%r13, 13*8(%0); mov %%r14, 14*8(%0);"
                     "mov %%r15, 15*8(%0); lea 0(%%rip), %%rax; mov %%rax, 16*8(%0)"
                     :
                     : "D"(registers)
                     : "rax", "memory");
    return registers[7];
#elif defined(__aarch64__)
    /* To clobber x30 is to have the function save its return address. */
    __asm__ volatile("stp x19, x20, [%0, 19*8]; stp x21, x22, [%0, 21*8];"
                     "stp x23, x24, [%0, 23*8]; stp x25, x26, [%0, 25*8];"
                     "stp x27, x28, [%0, 27*8]; str x29, [%0, 29*8];"
                     "mov x16, sp; adr x17, .; stp x16, x17, [%0, 31*8]"
                     :
                     : "r"(registers)
                     : "x16", "x17", "x30", "memory");
    return registers[31];
#else
#error "store the preserved registers, the stack pointer and the PC of this processor"
#endif
}
