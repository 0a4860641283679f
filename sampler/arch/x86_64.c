#include "sampler/arch/arch.h"

#include "base/memory.h"
#include "sampler/arch/x86_64_code.h"

#include <elf.h>
#include <string.h>

/* DWARF's numbers. */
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
    R15,
    RIP,
    COUNT
};

/* Where each is in the kernel's user_regs_struct, among perf's values, and in a sigcontext. */
static const uint8_t in_stop[COUNT] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
static const uint8_t in_perf[COUNT] = {0, 3, 2, 1, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16, 17, 8};
static const uint8_t in_signal[COUNT] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16};

enum {
    STOP_ORIG_RAX = 15,
    STOP_RIP = 16,
    STOP_FLAGS = 18,
    STOP_FS_BASE = 21,
    STOP_WORDS = 27,
    PERF_RIP = 8,
    PERF_FLAGS = 9,
    SIGCONTEXT_OFFSET = 40, /* in ucontext_t */
    PAGE = 4096,
};

static const unsigned argument_registers[SYSCALL_ARGUMENTS] = {RDI, RSI, RDX, R10, R8, R9};

/* The processor sets this flag in what it saves for a fault, but not for an interrupt. */
#define RESUME_FLAG (1U << 16)

static void set_all(struct registers *registers, const uint64_t *values, const uint8_t *indices)
{
    *registers = (struct registers){0};
    for (unsigned i = 0; i < COUNT; i++)
        registers_set(registers, i, values[indices[i]]);
}

static int32_t signal_slot(unsigned register_number)
{
    return SIGCONTEXT_OFFSET + in_signal[register_number] * (int32_t)sizeof(uint64_t);
}

/* Under FRED, `syscall` saves its return address on the kernel's stack, and leaves rcx alone. */
static bool host_has_fred(void)
{
#ifdef __x86_64__
    static _Thread_local int answer = -1;
    if (answer < 0) {
        uint64_t number = SYS_getpid, rcx = 0;
        __asm__ volatile("syscall" : "+a"(number), "+c"(rcx) : : "r11", "memory");
        answer = rcx == 0;
    }
    return answer;
#else
    return false;
#endif
}

static bool is_after_syscall(struct code_at_pc code)
{
    return code.before[2] == 0x0f && code.before[3] == 0x05;
}

/*
 * A thread that stands just after `syscall` has run nothing since: interrupts are off while a call
 * returns, so one that fell due then is taken here. Those two bytes can also end another
 * instruction, so the return address in rcx is the better sign, where there is one.
 */
static void decode_call(const struct registers *registers, struct code_at_pc code, long number,
                        bool faulted, struct system_call *call)
{
    bool after_call = registers->value[RCX] == registers->value[RIP] ||
                      (is_after_syscall(code) && host_has_fred());
    call->number = number >= 0  ? number
                   : after_call ? SYSCALL_UNKNOWN
                   : faulted    ? SYSCALL_FAULT
                                : SYSCALL_NONE;
    call->result = (int64_t)registers->value[RAX];
    for (size_t i = 0; i < ARRAY_LENGTH(argument_registers); i++)
        call->arguments[i] = registers->value[argument_registers[i]];
}

static enum call_position decode_stop(const struct stop_registers *raw, struct code_at_pc code,
                                      struct registers *registers, struct system_call *call)
{
    set_all(registers, raw->word, in_stop);
    decode_call(registers, code, (long)raw->word[STOP_ORIG_RAX],
                raw->word[STOP_FLAGS] & RESUME_FLAG, call);
    /* `int 0x80` has other numbers, and the entry to a signal handler has changed the PC. */
    return call->number >= 0 && is_after_syscall(code) ? POSITION_AFTER_CALL : POSITION_ELSEWHERE;
}

static void set_result(struct stop_registers *raw, int64_t result)
{
    raw->word[in_stop[RAX]] = (uint64_t)result;
}

static void issue_call(struct stop_registers *raw, uint64_t instruction,
                       const struct system_call *call)
{
    raw->word[STOP_RIP] = instruction;
    raw->word[in_stop[RAX]] = (uint64_t)call->number;
    raw->word[STOP_ORIG_RAX] = UINT64_MAX; /* so that the kernel restarts nothing itself */
    for (size_t i = 0; i < ARRAY_LENGTH(argument_registers); i++)
        raw->word[in_stop[argument_registers[i]]] = call->arguments[i];
}

static void decode_perf(const uint64_t *values, struct code_at_pc code, bool in_kernel,
                        struct registers *registers, struct system_call *call)
{
    set_all(registers, values, in_perf);
    decode_call(registers, code, SYSCALL_NONE, in_kernel && (values[PERF_FLAGS] & RESUME_FLAG),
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
    return !repeated || registers->value[RDI] % PAGE == 0;
}

/* glibc counts down from 1 here, as LOCK_SPIN does. On other processors 0 is free. */
static uint32_t decode_spinlock(uint32_t word)
{
    return word;
}

const struct architecture x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .relocations = {.relative = R_X86_64_RELATIVE,
                    .irelative = R_X86_64_IRELATIVE,
                    .jump_slot = R_X86_64_JUMP_SLOT,
                    .global_data = R_X86_64_GLOB_DAT},

    .register_count = COUNT,
    .frame_pointer = RBP,
    .stack_pointer = RSP,
    .program_counter = RIP,
    .preserved_registers = REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | REGISTER_BIT(R12) |
                           REGISTER_BIT(R13) | REGISTER_BIT(R14) | REGISTER_BIT(R15),
    .return_column = RIP,
    .call_pushes = 8,
    .red_zone = 128,
    .address_limit = UINT64_C(1) << 56, /* with 5-level paging */
    .signal_slot = signal_slot,

    .stop_size = STOP_WORDS * sizeof(uint64_t),
    .stop_pc = STOP_RIP,
    .stop_thread_pointer = STOP_FS_BASE,
    .decode_stop = decode_stop,
    .set_result = set_result,
    .issue_call = issue_call,
    .call_instruction = {{0x0f, 0x05}, 2},
    /* ax to flags, and r8 to r15: the segment registers between them cannot all be sampled. */
    .perf_register_mask = 0xff03ff,
    .perf_pc = PERF_RIP,
    .decode_perf = decode_perf,

    .decode_spinlock = decode_spinlock,

    .instruction_unit = 1,
    .call_in_code = call_in_code,
    .confirm_fault = confirm_fault,
    .call_before = x86_64_call_before,
    .stub_slot = x86_64_stub_slot,
    .trampoline = x86_64_trampoline,
    .is_clone_return = x86_64_is_clone_return,
    .is_entry = x86_64_is_entry,
    .frame_span = x86_64_frame_span,
    .frame_shape = x86_64_frame_shape,
    .find_epilogue = x86_64_find_epilogue,
    .is_spin_wait = x86_64_is_spin_wait,
    .waits_in_loop = x86_64_waits_in_loop,
    .spinlock_address = x86_64_spinlock_address,
};
