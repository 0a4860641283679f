#include "sampler/arch/arch.h"

#include "base/memory.h"
#include "sampler/arch/x86_64_code.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <string.h>

enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15
};

/* The processor sets this flag in what it saves for a fault, but not for an interrupt. */
#define RESUME_FLAG (1U << 16)

static void set_all(struct registers *registers, const uint64_t values[REGISTER_COUNT])
{
    registers->known = 0;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        registers_set(registers, i, values[i]);
}

/*
 * `syscall` leaves its return address in rcx. A thread with that still at its PC has run nothing
 * since: interrupts are off while a call returns, so one that fell due then is taken here.
 */
static void decode_call(const struct registers *registers, long number, bool faulted,
                        struct system_call *call)
{
    static const unsigned argument_registers[] = {RDI, RSI, RDX, R10, R8, R9};
    bool after_call = registers->value[RCX] == registers->value[REGISTER_PC];
    call->number = number >= 0  ? number
                   : after_call ? SYSCALL_UNKNOWN
                   : faulted    ? SYSCALL_FAULT
                                : SYSCALL_NONE;
    call->result = (int64_t)registers->value[RAX];
    for (size_t i = 0; i < ARRAY_LENGTH(argument_registers); i++)
        call->arguments[i] = registers->value[argument_registers[i]];
}

static void decode_stop(const struct user_regs_struct *raw, struct registers *registers,
                        struct system_call *call)
{
    set_all(registers, (uint64_t[]){raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi,
                                    raw->rbp, raw->rsp, raw->r8, raw->r9, raw->r10, raw->r11,
                                    raw->r12, raw->r13, raw->r14, raw->r15, raw->rip});
    decode_call(registers, (long)raw->orig_rax, raw->eflags & RESUME_FLAG, call);
}

static void set_result(struct user_regs_struct *raw, int64_t result)
{
    raw->rax = (uint64_t)result;
}

/* `int 0x80` does not set rcx, and the entry to a signal handler has changed the PC. */
static bool follows_call(const struct user_regs_struct *raw)
{
    return raw->rcx == raw->rip;
}

static void issue_call(struct user_regs_struct *raw, uint64_t instruction,
                       const struct system_call *call)
{
    raw->rip = instruction;
    raw->rax = (uint64_t)call->number;
    raw->orig_rax = UINT64_MAX; /* so that the kernel restarts nothing itself */
    raw->rdi = call->arguments[0];
    raw->rsi = call->arguments[1];
    raw->rdx = call->arguments[2];
    raw->r10 = call->arguments[3];
    raw->r8 = call->arguments[4];
    raw->r9 = call->arguments[5];
}

static void decode_perf(const uint64_t *values, bool in_kernel, struct registers *registers,
                        struct system_call *call)
{
    const uint64_t *high = values + PERF_REG_X86_CS;
    set_all(registers,
            (uint64_t[]){values[PERF_REG_X86_AX], values[PERF_REG_X86_DX], values[PERF_REG_X86_CX],
                         values[PERF_REG_X86_BX], values[PERF_REG_X86_SI], values[PERF_REG_X86_DI],
                         values[PERF_REG_X86_BP], values[PERF_REG_X86_SP], high[0], high[1],
                         high[2], high[3], high[4], high[5], high[6], high[7],
                         values[PERF_REG_X86_IP]});
    decode_call(registers, SYSCALL_NONE, in_kernel && (values[PERF_REG_X86_FLAGS] & RESUME_FLAG),
                call);
}

static long call_in_code(const uint8_t code[ARCH_CALL_CODE_SIZE], long expected)
{
    enum {
        SYSCALL_AT = ARCH_CALL_CODE_SIZE - 2,
        MOV_SIZE = 5,
        ROOM_FOR_ONE_MORE = 5
    };
    if (code[SYSCALL_AT] != 0x0f || code[SYSCALL_AT + 1] != 0x05)
        return SYSCALL_UNKNOWN;
    for (int at = SYSCALL_AT - MOV_SIZE; at >= 0; at--) {
        uint32_t number;
        memcpy(&number, code + at + 1, sizeof number);
        if (code[at] != 0xb8 || number >= 1024) /* mov $number, %eax */
            continue;
        bool to_r8 = at > 0 && code[at - 1] == 0x41;
        if (number == expected || (!to_r8 && SYSCALL_AT - MOV_SIZE - at <= ROOM_FOR_ONE_MORE))
            return number;
    }
    bool zeroed = code[SYSCALL_AT - 2] == 0x31 && code[SYSCALL_AT - 1] == 0xc0; /* xor %eax, %eax */
    return zeroed ? 0 : SYSCALL_UNKNOWN;
}

/* An interrupt sets the resume flag too in a repeated string instruction, whose faults come at
 * the first byte of a page. */
static bool confirm_fault(const uint8_t code[ARCH_FAULT_CODE_SIZE],
                          const struct registers *registers)
{
    bool repeated = (code[0] == 0xf3 || code[0] == 0xf2) &&
                    ((code[1] & 0xf0) == 0xa0 || (code[1] & 0xf0) == 0x40);
    return !repeated || registers->value[RDI] % PAGE_SIZE == 0;
}

/* glibc counts down from 1 here, as LOCK_SPIN does. On other processors 0 is free. */
static uint32_t decode_spinlock(uint32_t word)
{
    return word;
}

const struct architecture arch = {
    .elf_machine = EM_X86_64,
    .relocations = {.relative = R_X86_64_RELATIVE,
                    .irelative = R_X86_64_IRELATIVE,
                    .jump_slot = R_X86_64_JUMP_SLOT,
                    .global_data = R_X86_64_GLOB_DAT},

    .preserved_registers = REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | REGISTER_BIT(R12) |
                           REGISTER_BIT(R13) | REGISTER_BIT(R14) | REGISTER_BIT(R15),
    .return_column = REGISTER_PC,
    .call_pushes = 8,
    .red_zone = 128,
    .address_limit = UINT64_C(1) << 56, /* with 5-level paging */
    .signal_slot = x86_64_signal_slot,

    .decode_stop = decode_stop,
    .set_result = set_result,
    .follows_call = follows_call,
    .issue_call = issue_call,
    .call_instruction = {{0x0f, 0x05}, 2},
    /* ax to flags, and r8 to r15: the segment registers between them cannot all be sampled. */
    .perf_register_mask =
        ((UINT64_C(1) << PERF_REG_X86_CS) - 1) | (UINT64_C(0xff) << PERF_REG_X86_R8),
    .decode_perf = decode_perf,

    .decode_spinlock = decode_spinlock,

    .call_in_code = call_in_code,
    .confirm_fault = confirm_fault,
    .call_before = x86_64_call_before,
    .stub_slot = x86_64_stub_slot,
    .trampoline = x86_64_trampoline,
    .is_clone_return = x86_64_is_clone_return,
    .is_entry = x86_64_is_entry,
    .frame_span = x86_64_frame_span,
    .frame_shape = x86_64_frame_shape,
    .is_spin_wait = x86_64_is_spin_wait,
    .waits_in_loop = x86_64_waits_in_loop,
    .spinlock_address = x86_64_spinlock_address,
};
