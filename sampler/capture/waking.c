#include "sampler/capture/waking.h"

#include "base/clock.h"
#include "sampler/capture/calls.h"

#define VIGIL 64
#define TRIAL 4
#define MANY_TURNS 4 /* on a CPU between two stops, which themselves cause two or three */
#define SHORTEST_SLEEP MICROSECOND

/* Not a futex or a sleep, whose category is the same on a CPU and off it. */
static bool can_wait_for_events(const struct capture *capture)
{
    const struct call_nature *nature = call_nature(capture->call.number);
    return nature->timeout != TIMEOUT_OPAQUE &&
           (nature->traits & (CALL_UNSHAKEN | CALL_REPEATABLE));
}

static void keep_vigil(const struct capture *capture, unsigned interrupts)
{
    capture->task->vigil.call = capture->call.number;
    capture->task->vigil.interrupts = interrupts;
}

void waking_note_wait(const struct capture *blocked)
{
    if (blocked->state == STATE_SLEEPING && can_wait_for_events(blocked))
        keep_vigil(blocked, VIGIL);
}

void waking_note_release(const struct capture *stopped, const struct proc_schedstat *now)
{
    /* A wait can be too short ever to be seen, so the calls of a thread that often sleeps are
     * tried. */
    struct vigil *vigil = &stopped->task->vigil;
    if (!vigil->interrupts && now->runs > vigil->released.runs + MANY_TURNS &&
        can_wait_for_events(stopped))
        keep_vigil(stopped, TRIAL);
    vigil->released = *now;
}

bool waking_begin(const struct capture *draft, struct proc_sched *before)
{
    /* If it has not run since its last stop, then that was its last sleep. */
    struct vigil *vigil = &draft->task->vigil;
    if (draft->state != STATE_RUNNING || !vigil->interrupts || !draft->schedstat.cpu_ns ||
        draft->schedstat.cpu_ns == vigil->released.cpu_ns)
        return false;
    vigil->interrupts--;
    return task_read_sched(draft->task, before);
}

void waking_judge(struct capture *stopped, const struct proc_sched *before)
{
    struct task *task = stopped->task;
    struct proc_sched after;
    struct proc_schedstat schedstat;
    /* The clocks of two CPUs differ by what interrupts and a hypervisor have taken from each. */
    if (stopped->call.number != task->vigil.call || !task_read_sched(task, &after) ||
        after.migrations != before->migrations || !task_read_schedstat(task, &schedstat))
        return;
    uint64_t runnable_ns =
        after.cpu_ns - before->cpu_ns + schedstat.queued_ns - stopped->schedstat.queued_ns;
    bool slept = after.last_ran_ns >= before->last_ran_ns + runnable_ns + SHORTEST_SLEEP;
    stopped->waking = slept ? WAKING_WOKEN : WAKING_AT_WORK;
    if (slept) {
        stopped->flags |= SAMPLE_QUEUED;
        keep_vigil(stopped, VIGIL);
    }
}
