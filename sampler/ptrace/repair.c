#include "sampler/ptrace/repair.h"

#include "sampler/calls/calls.h"
#include "sampler/proc/signals.h"
#include "sampler/ptrace/exec.h"
#include "sampler/ptrace/first_argument.h"

#include <errno.h>

/* The kernel resumes it through restart_syscall, which keeps its deadline but hides its number. */
static bool should_not_resume(pid_t pid, pid_t tid, const struct system_call *call)
{
    const struct call_nature *nature = call_nature(call->number);
    bool instant =
        nature->timeout == TIMEOUT_MILLISECONDS && (int)call->arguments[nature->timeout_at] == 0;
    return instant || proc_read_signals(pid, tid).filtered;
}

/* Nothing shows whether the kernel means to resume a call that it has put back. */
static bool may_resume_into_filter(const struct stopped_thread *thread)
{
    const struct call_nature *nature = call_nature(thread->call.number);
    return nature->timeout == TIMEOUT_OPAQUE && thread->call.arguments[nature->timeout_at] &&
           proc_read_signals(thread->pid, thread->tid).filtered;
}

enum repair_outcome repair_call(const struct stop *stop, const struct stopped_thread *thread,
                                struct continuation **continuation)
{
    const struct system_call *call = &thread->call;
    if ((call->number == SYS_execve || call->number == SYS_execveat) && call->result == 0)
        return exec_repair(thread);
    /* Job control cuts calls without our help. */
    if (thread->position == POSITION_ELSEWHERE || stop->kind == STOP_GROUP ||
        call->number == SYS_rt_sigreturn || call->number == SYS_restart_syscall)
        return REPAIR_NOT_NEEDED;
    if (thread->position == POSITION_REWOUND) {
        if (may_resume_into_filter(thread))
            *continuation = continuation_create(thread, NULL);
        return REPAIR_NOT_NEEDED;
    }
    if (call->result == RESULT_RESUME && should_not_resume(thread->pid, thread->tid, call))
        stopped_end_call(thread, RESULT_RESTART_UNLESS_HANDLED, stop->signal);
    if (call->result == -EINTR && call->number == SYS_close)
        return REPAIR_IMPOSSIBLE; /* the descriptor is gone, and its number may be another's */
    if (call->result == -EINTR) {
        if (!first_argument_needs_query(thread))
            stopped_end_call(thread, RESULT_RESTART_UNLESS_HANDLED, stop->signal);
        /* Any other call is followed to its end: it may be work that each shot would undo. */
        if (call_nature(call->number)->traits & CALL_REPEATABLE) {
            if (arch.restarts_before_stop)
                *continuation = continuation_create(thread, NULL);
            return REPAIR_RESTARTED;
        }
    }
    struct remainder remainder;
    enum remainder_kind kind = remainder_init(&remainder, thread->pid, thread->tid, call,
                                              thread->registers.value[REGISTER_SP]);
    if (kind == REMAINDER_NONE || kind == REMAINDER_IMPOSSIBLE)
        return kind == REMAINDER_NONE ? REPAIR_NOT_NEEDED : REPAIR_IMPOSSIBLE;
    *continuation = continuation_create(thread, &remainder);
    return REPAIR_CONTINUED;
}
