#include "sampler/resolve/call.h"

#include "base/clock.h"
#include "sampler/calls/calls.h"

#include <string.h>

/* How long a call that has been seen to block is not believed to have no timeout. */
#define BLOCKING_MEMORY (2 * SECOND)

/* A call that has returned, or been resumed through restart_syscall, has lost its number. */
static long recover_number(const struct raw_sample *raw, long seen_before)
{
    long in_code = raw->memory.has_call_code ? arch.call_in_code(raw->memory.call_code, seen_before)
                                             : SYSCALL_UNKNOWN;
    if (in_code != SYSCALL_UNKNOWN)
        return in_code;
    /* syscall(2) and some C libraries take the number from their caller, who has not changed. */
    return seen_before != SYSCALL_UNKNOWN ? seen_before : raw->call.number;
}

static int64_t timeout_of(const struct raw_sample *raw, const struct call_nature *nature)
{
    uint64_t argument = raw->call.arguments[nature->timeout_at];
    if (nature->timeout == TIMEOUT_MILLISECONDS)
        return (int)argument < 0 ? TIMEOUT_NONE : (int)argument * MILLISECOND;
    if (nature->timeout == TIMEOUT_ABSENT || !argument)
        return TIMEOUT_NONE;
    uint64_t time[2], unit = nature->timeout == TIMEOUT_TIMEVAL ? MICROSECOND : 1;
    const void *copy = raw->memory.has_timeout ? (const void *)raw->memory.timeout
                                               : raw_sample_stack_at(raw, argument, sizeof time);
    if (nature->timeout == TIMEOUT_OPAQUE || !copy)
        return TIMEOUT_UNKNOWN;
    memcpy(time, copy, sizeof time);
    return time[0] > INT32_MAX || time[1] >= SECOND / unit
               ? TIMEOUT_UNKNOWN
               : (int64_t)(time[0] * SECOND + time[1] * unit);
}

static struct resolved_call resolve_system_call(const struct raw_sample *raw, struct call_site site,
                                                enum thread_state state)
{
    long number = raw->call.number;
    if (number == SYSCALL_UNKNOWN || number == SYS_restart_syscall)
        number = recover_number(raw, site.number);
    else
        site.number = number;
    if (state != STATE_RUNNING)
        site.blocked_ns = raw->time_ns;
    const struct call_nature *nature = call_nature(number);
    int64_t timeout_ns = timeout_of(raw, nature);
    /* What is left of a timeout changes all the time, and nothing is left when it runs out. */
    if ((nature->traits & CALL_COUNTS_DOWN) && timeout_ns >= 0 &&
        (timeout_ns || raw->time_ns - site.blocked_ns < BLOCKING_MEMORY))
        timeout_ns = TIMEOUT_UNKNOWN;
    return (struct resolved_call){SAMPLE_IN_KERNEL, number, timeout_ns, site};
}

static unsigned flags_of_fault(const struct raw_sample *raw, struct activity seen)
{
    if (raw_sample_is_blocked(raw))
        return SAMPLE_IN_KERNEL;
    bool confirmed =
        (seen.flags & SAMPLE_IN_KERNEL) ||
        (raw->memory.has_fault_code && arch.confirm_fault(raw->memory.fault_code, &raw->registers));
    return confirmed ? SAMPLE_IN_KERNEL | SAMPLE_FAULT : 0;
}

struct resolved_call resolve_call(const struct raw_sample *raw,
                                  const struct resolve_history *history, struct activity seen)
{
    struct resolved_call none = {0, SYSCALL_NONE, TIMEOUT_NONE, history->site};
    if (history->foreign || !raw->registers.known || raw->call_unreadable) {
        if (seen.state == STATE_RUNNING && !(seen.flags & SAMPLE_IN_KERNEL))
            none.flags = SAMPLE_MODE_UNKNOWN;
        if (raw->unstarted || raw->stat.exiting)
            none.number = raw->unstarted ? SYS_clone : SYS_exit;
    } else if (raw->call.number == SYSCALL_FAULT) {
        none.flags = flags_of_fault(raw, seen);
    } else if (raw->call.number != SYSCALL_NONE) {
        return resolve_system_call(raw, history->site, seen.state);
    }
    return none;
}
