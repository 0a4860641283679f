#include "sampler/arch/aarch64_code.h"
#include "sampler/arch/aarch64_decode.h"

#include <elf.h>
#include <string.h>

/* ptrace, perf and a signal's frame all have the registers in DWARF's order. */
enum {
    COUNT = A64_PC + 1,
    STOP_WORDS = COUNT + 1, /* and the flags */
    SIGNAL_REGISTERS = 312, /* past siginfo_t, the head of ucontext_t, and the fault's address */
    EXECVE = 221,
    MOST_CALLS = 1024,
};

static int32_t signal_slot(unsigned register_number)
{
    return SIGNAL_REGISTERS + (int32_t)(register_number * sizeof(uint64_t));
}

static bool is_svc(const uint8_t bytes[A64_SIZE])
{
    return a64_word((struct code){bytes, A64_SIZE, 0}, 0) == A64_SVC;
}

static void set_all(const uint64_t *values, bool in_call, struct registers *registers,
                    struct system_call *call)
{
    for (unsigned i = 0; i < COUNT; i++)
        registers->value[i] = values[i];
    registers->known = REGISTER_BIT(COUNT) - 1;
    uint32_t number = (uint32_t)values[A64_CALL_NUMBER];
    *call = (struct system_call){in_call && number < MOST_CALLS ? (long)number : SYSCALL_NONE,
                                 .result = (int64_t)values[REGISTER_RESULT]};
    memcpy(call->arguments, values, sizeof call->arguments);
}

/* A program starts with every general register cleared. */
static bool has_just_started(const struct stop_registers *raw)
{
    for (unsigned i = 0; i <= A64_LINK; i++)
        if (raw->word[i])
            return false;
    return true;
}

/* By the time of a stop the kernel has forgotten that there was a call, so the code must tell. */
static enum call_position decode_stop(const struct stop_registers *raw, struct code_at_pc code,
                                      struct registers *registers, struct system_call *call)
{
    set_all(raw->word, is_svc(code.before) || is_svc(code.after), registers, call);
    if (call->number == SYSCALL_NONE) {
        call->number = has_just_started(raw) ? EXECVE : SYSCALL_NONE;
        return POSITION_ELSEWHERE;
    }
    if (is_svc(code.before)) {
        call->arguments[0] = ARGUMENT_LOST;
        return POSITION_AFTER_CALL;
    }
    registers->value[A64_PC] += A64_SIZE;
    call->result = -514; /* ERESTARTNOHAND */
    return POSITION_REWOUND;
}

static void set_result(struct stop_registers *raw, int64_t result)
{
    raw->word[REGISTER_RESULT] = (uint64_t)result;
}

static void issue_call(struct stop_registers *raw, uint64_t instruction,
                       const struct system_call *call)
{
    raw->word[A64_PC] = instruction;
    raw->word[A64_CALL_NUMBER] = (uint64_t)call->number;
    memcpy(raw->word, call->arguments, sizeof call->arguments);
}

/* Until a call is on its way out, x0 is still its first argument. */
static void decode_perf(const uint64_t *values, struct code_at_pc code, bool in_kernel,
                        struct registers *registers, struct system_call *call)
{
    set_all(values, in_kernel && is_svc(code.before), registers, call);
}

/* Nothing in the registers tells of a fault, so none is ever supposed. */
static bool confirm_fault(const uint8_t code[ARCH_FAULT_CODE_SIZE],
                          const struct registers *registers)
{
    (void)code, (void)registers;
    return false;
}

/* glibc has 0 for free and 1 for held. LOCK_SPIN has them the other way round. */
static uint32_t decode_spinlock(uint32_t word)
{
    return word <= 1 ? 1 - word : INT32_MAX;
}

const struct architecture aarch64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .relocations = {.relative = R_AARCH64_RELATIVE,
                    .irelative = R_AARCH64_IRELATIVE,
                    .jump_slot = R_AARCH64_JUMP_SLOT,
                    .global_data = R_AARCH64_GLOB_DAT},

    .register_count = COUNT,
    .frame_pointer = A64_FP,
    .stack_pointer = A64_SP,
    .program_counter = A64_PC,
    .preserved_registers = REGISTER_BIT(A64_FP + 1) - REGISTER_BIT(19),
    .return_column = A64_LINK,
    .signs_returns = true,
    .address_limit = UINT64_C(1) << 52,
    .signal_slot = signal_slot,

    .stop_size = STOP_WORDS * sizeof(uint64_t),
    .stop_pc = A64_PC,
    .decode_stop = decode_stop,
    .restarts_before_stop = true,
    .set_result = set_result,
    .issue_call = issue_call,
    .call_instruction = {{0x01, 0x00, 0x00, 0xd4}, A64_SIZE},
    .perf_register_mask = REGISTER_BIT(COUNT) - 1,
    .perf_pc = A64_PC,
    .decode_perf = decode_perf,

    .decode_spinlock = decode_spinlock,

    .instruction_unit = A64_SIZE,
    .call_in_code = aarch64_call_in_code,
    .confirm_fault = confirm_fault,
    .call_before = aarch64_call_before,
    .stub_slot = aarch64_stub_slot,
    .trampoline = aarch64_trampoline,
    .is_clone_return = aarch64_is_clone_return,
    .is_entry = aarch64_is_entry,
    .frame_span = aarch64_frame_span,
    .frame_shape = aarch64_frame_shape,
    .is_spin_wait = aarch64_is_spin_wait,
    .waits_in_loop = aarch64_waits_in_loop,
    .spinlock_address = aarch64_spinlock_address,
};
