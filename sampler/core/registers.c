#include "sampler/core/registers.h"

#include "sampler/calls/calls.h"

#include <elf.h>
#include <signal.h>

#define GLIBC_TID 720 /* in the thread's descriptor */
#define MUSL_TID 48
#define HIGHEST_TID (1 << 22)
#define LARGEST_PUSH 1024
#define LARGEST_FRAME (64 << 20)

/*
 * A core has no states. But the dump ends each wait with a result that asks for a restart, while a
 * call that was at work has run to its end.
 */
void core_registers_describe(const struct core_file *core, const struct core_thread *thread,
                             const struct target_reader *target, struct raw_sample *draft)
{
    uint64_t pc = core_registers_pc(thread);
    struct code_at_pc code = {0};
    target_read(target, pc - sizeof code.before, code.before, sizeof code.before);
    bool has_code = target_read_exactly(target, pc, code.after, sizeof code.after);
    struct system_call *call = &draft->call;
    enum call_position position =
        arch.decode_stop(&thread->registers, code, &draft->registers, call);
    bool waited =
        call->number >= 0 && (position == POSITION_REWOUND || call_was_interrupted(call->result));
    call->number = arch_host_call(call->number);

    enum signal_origin origin = core->signal.tid == thread->tid ? core->signal.origin : SIGNAL_SENT;
    bool faulted = origin == SIGNAL_FAULT || (origin == SIGNAL_KERNEL && call->number < 0);
    if (faulted)
        call->number = SYSCALL_NONE;
    draft->listed_state = waited && !faulted ? STATE_SLEEPING : STATE_RUNNING;
    draft->call_unreadable = arch.restarts_before_stop && !has_code && !faulted;
}

pid_t core_registers_own_tid(const struct core_file *core, const struct core_thread *thread)
{
    uint64_t descriptor = thread->registers.word[arch.stop_thread_pointer], self = 0;
    pid_t glibc = 0, musl = 0;
    if (!arch.stop_thread_pointer)
        return 0;
    core_file_read(core, descriptor, &self, sizeof self);
    core_file_read(core, descriptor + GLIBC_TID, &glibc, sizeof glibc);
    core_file_read(core, descriptor + MUSL_TID, &musl, sizeof musl);
    if (self != descriptor)
        return 0;
    return musl == thread->tid ? musl : glibc > 0 && glibc <= HIGHEST_TID ? glibc : 0;
}

static bool overflows_stack(const struct core_file *core)
{
    if (core->signal.number != SIGSEGV || core->signal.origin != SIGNAL_FAULT)
        return false;
    struct registers registers;
    arch.decode_stop(&core->threads.items->registers, (struct code_at_pc){0}, &registers,
                     &(struct system_call){0});
    uint64_t sp = registers.value[REGISTER_SP], address = core->signal.address;
    const struct core_segment *stack = core_segment_at(core, sp);
    if (stack && (stack->flags & PF_W))
        return address < stack->start && sp - address <= LARGEST_PUSH;
    return address + LARGEST_PUSH - sp < LARGEST_FRAME;
}

/* Any thread can take a signal that is sent to its whole process. 0 if the sender has moved on. */
static pid_t find_raiser(const struct core_file *core, const struct target_reader *target)
{
    struct raw_sample seen;
    VECTOR_FOR_EACH (thread, &core->threads) {
        core_registers_describe(core, thread, target, &seen);
        if (seen.call.number == SYS_kill && (int32_t)seen.call.arguments[1] == core->signal.number)
            return thread->tid;
    }
    return 0;
}

struct fatal_signal core_registers_signal(const struct core_file *core,
                                          const struct target_reader *target)
{
    struct fatal_signal signal = core->signal;
    signal.stack_overflow = overflows_stack(core);
    if (signal.origin != SIGNAL_RAISED || signal.code == SI_TKILL || core->threads.count == 1)
        return signal;
    pid_t raiser = find_raiser(core, target);
    signal.tid = raiser ? raiser : signal.tid;
    signal.origin = raiser ? SIGNAL_RAISED : SIGNAL_SENT;
    return signal;
}
