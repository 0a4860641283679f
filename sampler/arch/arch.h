/* All that depends on the processor, as one table. */
#pragma once

#include "base/sample.h"
#include "sampler/arch/code.h"
#include "sampler/arch/registers.h"
#include "sampler/arch/syscalls.h"

#include <unistd.h>

#define SYSCALL_NONE (-1)    /* not in a system call */
#define SYSCALL_UNKNOWN (-2) /* in one whose number has been overwritten */
#define SYSCALL_FAULT (-3)   /* in the kernel for a fault */

#define ARGUMENT_LOST UINT64_MAX

/* The system call that a thread is in. */
struct system_call {
    long number;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    int64_t result; /* only in a stop, and only if `number` is one */
};

/* What a function takes off the stack between some address and its return. */
struct epilogue {
    int32_t size;                    /* how far the stack pointer rises */
    uint64_t saved, unchanged;       /* a REGISTER_BIT for each; the PC is among the saved */
    int32_t offsets[REGISTER_COUNT]; /* of those, from the stack pointer */
};

#define ARCH_CALL_CODE_SIZE 48
#define ARCH_FAULT_CODE_SIZE 2

/* The registers of NT_PRSTATUS, as ptrace gives them and as a core file has them in pr_reg. */
struct stop_registers {
    uint64_t word[34];
};

/* The code on either side of a PC. Zeros stand for code that could not be read. */
struct code_at_pc {
    uint8_t before[4], after[4];
};

/* Where a stopped thread stands with respect to the processor's own system call instruction. */
enum call_position {
    POSITION_ELSEWHERE,
    POSITION_AFTER_CALL, /* on its way out, with the result */
    /* The kernel has put it back to make the call again, or it is about to make it. Its PC is
     * given as if it had not been put back, with a result that asks for a restart. */
    POSITION_REWOUND,
};

/*
 * To port stackshot to another 64-bit, little-endian processor:
 *
 * 1. Define its table in NAME.c, and list it in arch.c. Every table is built on every host, for
 *    core files, so it can use none of the host's headers for that processor. A function under
 *    "Machine code" may recognise nothing at first, which costs only what its comment says, but for
 *    `call_before`.
 * 2. Give call_numbers.c a column, and check that syscalls.h covers each call that the processor
 *    lacks; the compiler will tell.
 * 3. Find out whether its kernel decides on restarting a call before the stop or after it.
 * 4. Store the preserved registers in base/own_registers.h, and see the conditions in preload/.
 * 5. Allow in unwind/dwarf/validate.c any DW_CFA instruction of its own.
 * 6. Add it to contrib/cross-build.sh and tests/vm/.
 */
struct architecture {
    const char *name; /* as uname has it */

    /* ELF. */
    uint16_t elf_machine;
    struct {
        uint32_t relative, irelative, jump_slot, global_data;
    } relocations;

    /* The calling convention. */
    unsigned register_count, frame_pointer, stack_pointer, program_counter;
    uint64_t preserved_registers; /* a REGISTER_BIT for each that a call leaves alone */
    unsigned return_column;       /* DWARF's register for the return address */
    int32_t call_pushes;          /* bytes of return address; 0 where it stays in a register */
    bool signs_returns;           /* a return address may have a signature in its high bits */
    uint32_t red_zone;            /* bytes below the stack pointer that a leaf may use */
    uint64_t address_limit;       /* user space ends here */
    /* Where the kernel saves a register for a signal handler, from the trampoline's SP. */
    int32_t (*signal_slot)(unsigned register_number);

    /* ptrace, core files and perf. A call's number is this processor's: see arch_host_call. */
    size_t stop_size; /* the bytes of struct stop_registers that it has */
    unsigned stop_pc; /* the index of the PC there */
    /* Likewise, of the pointer to the C library's thread descriptor; 0 if that is not there. */
    unsigned stop_thread_pointer;
    enum call_position (*decode_stop)(const struct stop_registers *raw, struct code_at_pc code,
                                      struct registers *registers, struct system_call *call);
    /*
     * The kernel has dealt with a call's result before the stop, so that no result written then
     * has it restart the call. The result has also taken the place of the first argument, which
     * decode_stop gives as ARGUMENT_LOST.
     */
    bool restarts_before_stop;
    void (*set_result)(struct stop_registers *raw, int64_t result);
    /* Makes it issue `call` from the system call instruction at that address, once resumed. */
    void (*issue_call)(struct stop_registers *raw, uint64_t instruction,
                       const struct system_call *call);
    struct {
        uint8_t bytes[4], size;
    } call_instruction;
    uint64_t perf_register_mask; /* for sample_regs_user */
    unsigned perf_pc;            /* the index of the PC among those values */
    void (*decode_perf)(const uint64_t *values, struct code_at_pc code, bool in_kernel,
                        struct registers *registers, struct system_call *call);

    /* Turns the word of a pthread_spinlock_t into that of LOCK_SPIN in base/lock.h. */
    uint32_t (*decode_spinlock)(uint32_t word);

    /* Machine code, which is untrusted. */

    unsigned instruction_unit; /* the length of each is a multiple of so many bytes */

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
    /* The same for compiled code that keeps no frame pointer, such as musl's. May be NULL. */
    bool (*find_epilogue)(struct code code, uint64_t address, bool is_return,
                          struct epilogue *epilogue);
    /* Whether `address` follows the spin-wait hint, or is in a short loop around it, or is known
     * to be in one that does nothing but test the same memory again. */
    bool (*is_spin_wait)(struct code code, uint64_t address);
    /* Whether a thread at `address` is in a short loop that only rereads or exchanges the same
     * memory, and has not just taken a lock there. May be NULL. */
    bool (*waits_in_loop)(struct code code, uint64_t address, const struct registers *registers);
    /* Whether `address` is in the waiting loop of glibc's pthread_spin_lock, and for which lock. */
    bool (*spinlock_address)(struct code code, uint64_t address, const struct registers *registers,
                             uint64_t *lock);
};

/* The target's processor. It is the host's, but while a core file of another is being read. */
extern const struct architecture *arch_selected;
#define arch (*arch_selected)

#define REGISTER_FP (arch.frame_pointer)
#define REGISTER_SP (arch.stack_pointer)
#define REGISTER_PC (arch.program_counter)

/* The one that stackshot was built for. */
const struct architecture *arch_host(void);
/* NULL if stackshot does not know it. */
const struct architecture *arch_find(uint16_t elf_machine);
/* Only while no other thread of the sampler is at work. */
void arch_select(const struct architecture *architecture);

/*
 * The SYS_ number, on this host, of a call that has this number on the selected processor; or
 * SYSCALL_UNKNOWN for a rare call of another processor. Negative numbers stay as they are.
 */
long arch_host_call(long number);

/* No constant: aarch64 kernels use 4, 16 or 64 KiB. */
static inline size_t arch_page_size(void)
{
    return (size_t)getpagesize();
}
