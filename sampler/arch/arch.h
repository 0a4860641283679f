/*
 * What capture needs to know about the processor.
 *
 * To port stackshot, give registers.h the new numbers, and write this file's functions and those
 * of code.h and spin.h for it. Only the restart rewrite in arch_set_result needs thought: on
 * x86-64 the kernel decides whether to restart a call after the stop, but on aarch64 before it.
 */
#pragma once

#include "base/sample.h"
#include "sampler/arch/registers.h"

#include <sys/user.h>

#define SYSCALL_NONE (-1)    /* not in a system call */
#define SYSCALL_UNKNOWN (-2) /* in one whose number has been overwritten */
#define SYSCALL_FAULT (-3)   /* in the kernel for a fault */

/* The system call that a thread is in. */
struct system_call {
    long number;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    int64_t result; /* only in a stop, and only if `number` is one */
};

/* Whether an ELF header is that of a program that this build can unwind. */
bool arch_is_native(const unsigned char *header, size_t size);

void arch_decode_stop(const struct user_regs_struct *raw, struct registers *registers,
                      struct system_call *call);
void arch_set_result(struct user_regs_struct *raw, int64_t result);

/* The registers to ask perf_event_open for, and how to read them from a sample. */
extern const uint64_t arch_perf_register_mask;
void arch_decode_perf(const uint64_t *values, bool in_kernel, struct registers *registers,
                      struct system_call *call);

#define ARCH_CALL_CODE_SIZE 48
#define ARCH_FAULT_CODE_SIZE 2

/* The number that the code which ends in a system call instruction loads, or SYSCALL_UNKNOWN.
 * `expected`, if it is a number, is accepted from further back than another would be. */
long arch_call_in_code(const uint8_t code[ARCH_CALL_CODE_SIZE], long expected);

/* Whether SYSCALL_FAULT stands, given the code at the PC: some instructions only look faulted. */
bool arch_confirm_fault(const uint8_t code[ARCH_FAULT_CODE_SIZE],
                        const struct registers *registers);
