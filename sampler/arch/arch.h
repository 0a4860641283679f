/* All that depends on the processor, as one table. */
#pragma once

#include "base/sample.h"
#include "sampler/arch/code.h"
#include "sampler/arch/registers.h"
#include "sampler/arch/syscalls.h"

#include <sys/user.h>
#include <unistd.h>

#define SYSCALL_NONE (-1)    /* not in a system call */
#define SYSCALL_UNKNOWN (-2) /* in one whose number has been overwritten */
#define SYSCALL_FAULT (-3)   /* in the kernel for a fault */

/* The system call that a thread is in. */
struct system_call {
    long number;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    int64_t result; /* only in a stop, and only if `number` is one */
};

#define ARCH_CALL_CODE_SIZE 48
#define ARCH_FAULT_CODE_SIZE 2

/*
 * To port stackshot to another 64-bit, little-endian processor:
 *
 * 1. Give registers.h its register numbers, which size arrays and so cannot be in this table.
 * 2. Check that syscalls.h covers each call that the processor lacks; the compiler will tell.
 * 3. Define `arch` in NAME.c, and build it in place of the x86_64 files. A function under
 *    "Machine code" may recognise nothing at first, which costs only what its comment says, but for
 *    `call_before`.
 * 4. Take care over restarting a system call: on x86-64 the kernel decides whether to after the
 *    stop, but on aarch64 before it.
 * 5. Store the preserved registers in preload/origins/notes.c and tests/unit/support/own_stack.c.
 * 6. Allow in unwind/dwarf/validate.c any DW_CFA instruction of its own, such as aarch64's for
 *    signed return addresses.
 */
struct architecture {
    /* ELF. */
    uint16_t elf_machine;
    struct {
        uint32_t relative, irelative, jump_slot, global_data;
    } relocations;

    /* The calling convention. */
    uint64_t preserved_registers; /* a REGISTER_BIT for each that a call leaves alone */
    unsigned return_column;       /* DWARF's register for the return address */
    int32_t call_pushes;          /* bytes of return address; 0 where it stays in a register */
    uint32_t red_zone;            /* bytes below the stack pointer that a leaf may use */
    uint64_t address_limit;       /* user space ends here */
    /* Where the kernel saves a register for a signal handler, from the trampoline's SP. */
    int32_t (*signal_slot)(unsigned register_number);

    /* ptrace and perf. */
    void (*decode_stop)(const struct user_regs_struct *raw, struct registers *registers,
                        struct system_call *call);
    void (*set_result)(struct user_regs_struct *raw, int64_t result);
    /* Whether it stands just after the native system call instruction that it came in by. */
    bool (*follows_call)(const struct user_regs_struct *raw);
    /* Makes it issue `call` from the system call instruction at that address, once resumed. */
    void (*issue_call)(struct user_regs_struct *raw, uint64_t instruction,
                       const struct system_call *call);
    struct {
        uint8_t bytes[4], size;
    } call_instruction;
    uint64_t perf_register_mask; /* for sample_regs_user */
    void (*decode_perf)(const uint64_t *values, bool in_kernel, struct registers *registers,
                        struct system_call *call);

    /* Turns the word of a pthread_spinlock_t into that of LOCK_SPIN in base/lock.h. */
    uint32_t (*decode_spinlock)(uint32_t word);

    /* Machine code, which is untrusted. */

    /* The number that the code which ends in a system call instruction loads, or SYSCALL_UNKNOWN.
     * `expected`, if it is a number, is accepted from further back than another would be. */
    long (*call_in_code)(const uint8_t code[ARCH_CALL_CODE_SIZE], long expected);
    /* Whether SYSCALL_FAULT stands, given the code at the PC: some instructions only look so. */
    bool (*confirm_fault)(const uint8_t code[ARCH_FAULT_CODE_SIZE],
                          const struct registers *registers);
    /* The call instruction that ends at the address. A return address without one ends a walk. */
    struct call (*call_before)(struct code code, uint64_t return_address);
    /* The GOT slot that the PLT stub at `address` jumps through, or 0 if that is no stub. */
    uint64_t (*stub_slot)(struct code code, uint64_t address);
    enum trampoline (*trampoline)(struct code code, uint64_t address);
    /* Whether this is where glibc's clone enters the kernel. Its unwind tables leave that out. */
    bool (*is_clone_return)(struct code code, uint64_t address);
    /* Whether the code at `entry` runs straight on to `return_address`. */
    bool (*is_entry)(struct code code, uint64_t entry, uint64_t return_address);
    /* The span when the function, which is all of `function`, has come to `address`. */
    struct frame_span (*frame_span)(struct code function, uint64_t address);
    /* For code without tables, whose function's bounds are not known. */
    struct frame_shape (*frame_shape)(struct code code, uint64_t address);
    /* Whether `address` follows the spin-wait hint (PAUSE), or is in a short loop around it. */
    bool (*is_spin_wait)(struct code code, uint64_t address);
    /* Whether a thread at `address` is in a short loop that only rereads or exchanges the same
     * memory, and has not just taken a lock there. May be NULL. */
    bool (*waits_in_loop)(struct code code, uint64_t address, const struct registers *registers);
    /* Whether `address` is in the waiting loop of glibc's pthread_spin_lock, and for which lock. */
    bool (*spinlock_address)(struct code code, uint64_t address, const struct registers *registers,
                             uint64_t *lock);
};

/* The one that stackshot was built for. */
extern const struct architecture arch;

/* No constant: aarch64 kernels use 4, 16 or 64 KiB. */
static inline size_t arch_page_size(void)
{
    return (size_t)getpagesize();
}
