#include "sampler/ptrace/repair.h"

#include "sampler/calls/calls.h"
#include "sampler/proc/signals.h"
#include "sampler/ptrace/exec.h"

#include <errno.h>

static void restart_unless_handled(pid_t tid, struct user_regs_struct raw)
{
    arch.set_result(&raw, RESULT_RESTART_UNLESS_HANDLED);
    ptrace_set_registers(tid, &raw);
}

/* The kernel resumes it through restart_syscall, which keeps its deadline but hides its number. */
static bool should_not_resume(pid_t pid, pid_t tid, const struct system_call *call)
{
    const struct call_nature *nature = call_nature(call->number);
    bool instant =
        nature->timeout == TIMEOUT_MILLISECONDS && (int)call->arguments[nature->timeout_at] == 0;
    return instant || proc_read_signals(pid, tid).filtered;
}

enum repair_outcome repair_call(pid_t pid, const struct stop *stop,
                                const struct user_regs_struct *raw,
                                struct continuation **continuation)
{
    struct registers registers;
    struct system_call call;
    arch.decode_stop(raw, &registers, &call);
    if ((call.number == SYS_execve || call.number == SYS_execveat) && call.result == 0)
        return exec_repair(pid, raw);
    /* Job control cuts calls without our help. */
    if (call.number < 0 || stop->kind == STOP_GROUP || !arch.follows_call(raw) ||
        call.number == SYS_rt_sigreturn || call.number == SYS_restart_syscall)
        return REPAIR_NOT_NEEDED;
    if (call.result == RESULT_RESUME && should_not_resume(pid, stop->tid, &call))
        restart_unless_handled(stop->tid, *raw);
    if (call.result == -EINTR && call.number == SYS_close)
        return REPAIR_IMPOSSIBLE; /* the descriptor is gone, and its number may be another's */
    if (call.result == -EINTR) {
        restart_unless_handled(stop->tid, *raw);
        /* Any other call is followed to its end: it may be work that each shot would undo. */
        if (call_nature(call.number)->traits & CALL_REPEATABLE)
            return REPAIR_RESTARTED;
    }
    struct remainder remainder;
    enum remainder_kind kind =
        remainder_init(&remainder, pid, stop->tid, &call, registers.value[REGISTER_SP]);
    if (kind == REMAINDER_NONE || kind == REMAINDER_IMPOSSIBLE)
        return kind == REMAINDER_NONE ? REPAIR_NOT_NEEDED : REPAIR_IMPOSSIBLE;
    *continuation = continuation_create(&remainder, raw);
    return REPAIR_CONTINUED;
}
