#include "sampler/ptrace/stopped.h"

#include "sampler/calls/calls.h"
#include "sampler/proc/signals.h"
#include "sampler/ptrace/first_argument.h"

#include <errno.h>

bool stopped_read(pid_t pid, pid_t tid, struct stopped_thread *thread)
{
    *thread = (struct stopped_thread){pid, .tid = tid};
    if (!ptrace_get_registers(tid, &thread->raw))
        return false;
    struct code_at_pc code = ptrace_read_code(tid, thread->raw.word[arch.stop_pc]);
    thread->position = arch.decode_stop(&thread->raw, code, &thread->registers, &thread->call);
    if (arch.restarts_before_stop && thread->position == POSITION_AFTER_CALL &&
        thread->call.number != SYS_sched_yield && !first_argument_recover(thread)) {
        thread->position = POSITION_ELSEWHERE;
        thread->call.number = SYSCALL_NONE;
    }
    return true;
}

void stopped_issue_call(const struct stopped_thread *thread, const struct system_call *call)
{
    struct stop_registers raw = thread->raw;
    arch.issue_call(&raw, thread->registers.value[REGISTER_PC] - arch.call_instruction.size, call);
    ptrace_set_registers(thread->tid, &raw);
}

void stopped_end_call(const struct stopped_thread *thread, int64_t result, int signal)
{
    if (arch.restarts_before_stop && result != -EINTR && call_was_interrupted(result)) {
        if (!signal || !(proc_read_signals(thread->pid, thread->tid).caught & SIGNAL_BIT(signal))) {
            stopped_issue_call(thread, &thread->call);
            return;
        }
        result = -EINTR;
    }
    struct stop_registers raw = thread->raw;
    arch.set_result(&raw, result);
    ptrace_set_registers(thread->tid, &raw);
}
