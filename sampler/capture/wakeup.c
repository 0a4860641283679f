#include "sampler/capture/wakeup.h"

#include "sampler/calls/calls.h"
#include "sampler/resolve/resolve.h"

#define INTERRUPTS_AFTER_A_WAIT 64
#define INTERRUPTS_ON_TRIAL 4
#define MANY_TURNS 4 /* on a CPU between two stops, which themselves cause two or three */

/* Not a futex or a sleep, whose category is the same on a CPU and off it. */
static bool can_wait_for_events(const struct raw_sample *raw)
{
    const struct call_nature *nature = call_nature(raw->call.number);
    return nature->timeout != TIMEOUT_OPAQUE && (nature->traits & (CALL_RESUMES | CALL_REPEATABLE));
}

/* Such as fsync. It may sleep again on its way to a stop, so its times tell nothing. */
static bool is_call_on_file(const struct raw_sample *raw)
{
    return call_nature(raw->call.number)->traits == CALL_ON_DESCRIPTOR;
}

static void watch_call(struct wakeup_state *state, const struct raw_sample *raw,
                       unsigned interrupts)
{
    state->call = raw->call.number;
    state->interrupts = interrupts;
}

void wakeup_note_wait(struct wakeup_state *state, const struct raw_sample *blocked)
{
    if (blocked->listed_state == STATE_SLEEPING && can_wait_for_events(blocked))
        watch_call(state, blocked, INTERRUPTS_AFTER_A_WAIT);
    if (blocked->listed_state == STATE_DISK && is_call_on_file(blocked))
        state->disk_interrupts = INTERRUPTS_AFTER_A_WAIT;
}

/* A wait can be too short ever to be seen, so the calls of a thread that often sleeps are tried. */
void wakeup_note_release(struct wakeup_state *state, const struct raw_sample *stopped)
{
    if (!state->interrupts && stopped->stop.schedstat.runs > state->released.runs + MANY_TURNS &&
        can_wait_for_events(stopped))
        watch_call(state, stopped, INTERRUPTS_ON_TRIAL);
    state->released = stopped->stop.schedstat;
    state->continued = stopped->stop.repair == REPAIR_CONTINUED;
}

bool wakeup_begin(struct wakeup_state *state, struct thread_files *files, struct raw_sample *raw)
{
    bool continued = state->continued;
    state->continued = false;
    /* If it has not run since its last stop, then that was its last sleep. */
    if (continued || raw->listed_state != STATE_RUNNING ||
        !(state->interrupts || state->disk_interrupts) || !raw->schedstat.cpu_ns ||
        raw->schedstat.cpu_ns == state->released.cpu_ns)
        return false;
    state->interrupts -= state->interrupts > 0;
    state->disk_interrupts -= state->disk_interrupts > 0;
    struct wakeup_evidence *wakeup = &raw->wakeup;
    if (!thread_read_sched(files, &wakeup->before))
        return false;
    wakeup->unpreempted = !raw->stop.remote && state->asked.cpu_ns &&
                          state->asked.preemptions == wakeup->before.preemptions;
    state->asked = wakeup->before;
    return true;
}

void wakeup_end(struct wakeup_state *state, struct thread_files *files, struct raw_sample *raw)
{
    struct wakeup_evidence *wakeup = &raw->wakeup;
    struct proc_schedstat schedstat;
    wakeup->unpreempted &= is_call_on_file(raw);
    if (wakeup->unpreempted)
        state->disk_interrupts = INTERRUPTS_AFTER_A_WAIT;
    /* The clocks of two CPUs differ by what interrupts and a hypervisor have taken from each. */
    if (raw->call.number != state->call || !thread_read_sched(files, &wakeup->after) ||
        wakeup->after.migrations != wakeup->before.migrations ||
        !thread_read_schedstat(files, &schedstat))
        return;
    wakeup->known = true;
    wakeup->queued_ns = schedstat.queued_ns - raw->schedstat.queued_ns;
    if (resolve_was_woken(raw))
        watch_call(state, raw, INTERRUPTS_AFTER_A_WAIT);
}
