#include "sampler/resolve/resolve.h"

#include "base/clock.h"
#include "sampler/calls/calls.h"
#include "sampler/resolve/call.h"

#define SHORTEST_SLEEP MICROSECOND
#define SHORTEST_TURN \
    (400 * MICROSECOND) /* after which a worker may have lost its CPU for a while */
/* A stop takes a few microseconds unless the thread is in the way of something else. */
#define ORDINARY_QUEUEING (100 * MICROSECOND)

/* What happened in the shot, as against what the thread was doing. */
#define OF_THE_SHOT                                                                 \
    (SAMPLE_INTERRUPTED | SAMPLE_REMOTE | SAMPLE_CALL_RESTARTED | SAMPLE_CALL_CUT | \
     SAMPLE_WOULD_NOT_STOP | SAMPLE_STATE_UNSEEN)

struct verdict {
    struct activity activity;
    const char *reason;
};

/*
 * One that has been woken and one at work in its call are both listed as running, and both stop
 * where the call returns. But between when it last ran and that stop, only the first has spent time
 * neither on a CPU nor waiting for one.
 */
bool resolve_was_woken(const struct raw_sample *raw)
{
    const struct wakeup_evidence *wakeup = &raw->wakeup;
    uint64_t runnable_ns = wakeup->after.cpu_ns - wakeup->before.cpu_ns + wakeup->queued_ns;
    return wakeup->known &&
           wakeup->after.last_ran_ns >= wakeup->before.last_ran_ns + runnable_ns + SHORTEST_SLEEP;
}

bool resolve_blocked_late(const struct raw_sample *raw)
{
    return raw->listed_state != STATE_RUNNING && raw->listed_state != STATE_UNREADABLE &&
           raw->switches.switched_since && raw->switches.at_instant != SWITCH_UNKNOWN &&
           raw->switches.at_instant != SWITCH_WAITING;
}

/*
 * A call such as fdatasync goes on through further sleeps before it stops, which hides when its
 * first wait for a CPU began. What it mostly did meanwhile is then the best sign of what it was
 * doing.
 */
static bool mostly_queued_between_sleeps(const struct raw_sample *raw)
{
    const struct proc_schedstat *before = &raw->schedstat, *after = &raw->stop.schedstat;
    int64_t cpu_ns = (int64_t)(after->cpu_ns - before->cpu_ns);
    int64_t queued_ns = (int64_t)(after->queued_ns - before->queued_ns);
    bool slept = raw->stop.stopped_ns - queued_ns - cpu_ns > raw->stop.cpu_given_ns;
    return slept && queued_ns - (raw->stop.cpu_given_ns - raw->stop.cpu_taken_ns) > cpu_ns;
}

/* A thread that had been runnable when the worker woke would have waited behind it ever since. */
static bool was_woken_behind_worker(const struct raw_sample *raw)
{
    const struct proc_schedstat *before = &raw->schedstat, *after = &raw->stop.schedstat;
    int64_t runnable_ns =
        (int64_t)(after->cpu_ns - before->cpu_ns + after->queued_ns - before->queued_ns);
    return raw->stop.has_schedstat && before->cpu_ns && !raw->stop.remote &&
           raw->call.number >= 0 && raw->time_ns - raw->stop.worker_woke_ns < SHORTEST_TURN &&
           runnable_ns < raw->stop.cpu_given_ns - raw->stop.worker_woke_ns;
}

/* The kernel books a wait for a CPU when it ends, which for this thread was on its way to stop. */
int64_t resolve_preemption_time(const struct raw_sample *raw)
{
    if (raw->stop.outcome != STOP_TAKEN || !raw->stop.has_schedstat || resolve_was_woken(raw) ||
        was_woken_behind_worker(raw) || mostly_queued_between_sleeps(raw))
        return 0;
    int64_t queued_ns = (int64_t)(raw->stop.schedstat.queued_ns - raw->schedstat.queued_ns);
    /* Where it is not known: one that often sleeps, and was kept waiting in such a call. */
    bool likely_woken = !raw->wakeup.known && raw->blocked_lately &&
                        call_nature(raw->call.number)->timeout != TIMEOUT_ABSENT &&
                        queued_ns > ORDINARY_QUEUEING;
    int64_t preempted_ns = raw->stop.stopped_ns - queued_ns;
    return likely_woken || preempted_ns < raw->stop.cpu_taken_ns ? 0 : preempted_ns;
}

static struct verdict running(unsigned flags, const char *reason)
{
    return (struct verdict){{STATE_RUNNING, flags}, reason};
}

static struct verdict judge_stop(const struct raw_sample *raw)
{
    if (resolve_was_woken(raw))
        return (struct verdict){{STATE_SLEEPING, SAMPLE_QUEUED}, "woken, and had yet to run"};
    if (was_woken_behind_worker(raw))
        return (struct verdict){{STATE_SLEEPING, SAMPLE_QUEUED}, "woken after the instant"};
    if (!raw->stop.has_schedstat)
        return running(0, "stopped at once");
    int64_t preempted_ns = resolve_preemption_time(raw);
    if (!preempted_ns)
        return running(SAMPLE_QUEUED, "was waiting for a CPU before the shot");
    /* Of the threads of one CPU only one had it: the last to lose it. */
    if (preempted_ns < raw->stop.rival_preempted_ns)
        return running(SAMPLE_QUEUED, "another thread had its CPU");
    /* An idle CPU that is slow to wake takes the worker's timer and the disk's answer together. */
    if (raw->wakeup.unpreempted)
        return (struct verdict){{STATE_SLEEPING, SAMPLE_QUEUED}, "woken together with the worker"};
    return running(0, "had its CPU until the shot");
}

/* One that has had a CPU and not stopped is in the kernel. One that has had none is anywhere. */
static struct verdict judge_missing_stop(const struct raw_sample *raw)
{
    const struct proc_schedstat *before = &raw->schedstat, *after = &raw->stop.schedstat;
    if (raw->stop.has_schedstat && after->runs == before->runs && after->cpu_ns == before->cpu_ns)
        return running(SAMPLE_QUEUED, "got no CPU on which to stop");
    return running(SAMPLE_IN_KERNEL, "ran without stopping, as only the kernel's code can");
}

static struct verdict judge_unstopped(const struct raw_sample *raw)
{
    static const unsigned by_perf[] = {
        [PERF_USER] = SAMPLE_PERF,
        [PERF_KERNEL] = SAMPLE_PERF | SAMPLE_IN_KERNEL,
        [PERF_KERNEL_UNSEEN] = SAMPLE_PERF | SAMPLE_IN_KERNEL | SAMPLE_CALL_UNSEEN,
    };
    unsigned flags = by_perf[raw->perf];
    switch (raw->switches.at_instant) {
    case SWITCH_WAITING:
        return running(SAMPLE_IN_KERNEL | SAMPLE_QUEUED | SAMPLE_WAIT_UNSEEN,
                       "waiting at the instant, by the switch log");
    case SWITCH_PREEMPTED:
        return running(flags | SAMPLE_QUEUED, "preempted, by the switch log");
    case SWITCH_YIELDED:
        return running(flags | SAMPLE_QUEUED | SAMPLE_CALL_UNSEEN, "yielded, by the switch log");
    case SWITCH_ON_CPU:
        return running(flags, "on a CPU, by the switch log");
    case SWITCH_UNKNOWN:
        break;
    }
    return raw->may_sleep ? running(flags | SAMPLE_MODE_UNKNOWN | SAMPLE_WAIT_UNSEEN,
                                    "runnable, and may only have been woken")
                          : running(flags, "runnable, and never sleeps");
}

/*
 * A new thread often takes the CPU of the one that made it, just as the call returns. That one then
 * waits for its child as if it had blocked, and has nothing left to do in the kernel.
 */
static bool gave_way_to_child(const struct raw_sample *raw, struct activity seen)
{
    long call = raw->call.number;
    return (call == SYS_clone || call == SYS_clone3 || call == SYS_fork || call == SYS_vfork) &&
           (seen.flags & SAMPLE_QUEUED) && raw->stop.has_schedstat &&
           raw->stop.schedstat.cpu_ns - raw->schedstat.cpu_ns < ORDINARY_QUEUEING;
}

static struct verdict judge_state(const struct raw_sample *raw)
{
    if (raw->stop.outcome == STOP_BY_JOB_CONTROL)
        return (struct verdict){{STATE_STOPPED, 0}, "stopped by job control"};
    if (raw->perf != PERF_NOT_TRIED)
        return judge_unstopped(raw);
    if (raw->listed_state != STATE_RUNNING)
        return (struct verdict){{raw->listed_state, 0}, "as procfs lists it"};
    if (raw->unstarted)
        return (struct verdict){{STATE_SLEEPING, SAMPLE_QUEUED}, "new, and had yet to run"};
    if (raw->stop.outcome == STOP_TAKEN) {
        struct verdict verdict = judge_stop(raw);
        return gave_way_to_child(raw, verdict.activity)
                   ? (struct verdict){{STATE_SLEEPING, SAMPLE_QUEUED}, "gave way to its child"}
                   : verdict;
    }
    if (raw->stop.outcome == STOP_NEVER_CAME)
        return judge_missing_stop(raw);
    if (raw->stat.kernel_worker)
        return running(SAMPLE_IN_KERNEL, "one of the kernel's workers");
    if (raw->stat.exiting)
        return running(SAMPLE_IN_KERNEL, "exiting");
    return running(0, raw->registers.known ? "still in a call that it was seen in" : "runnable");
}

static unsigned flags_of_stop(const struct raw_sample *raw)
{
    static const unsigned by_repair[] = {[REPAIR_RESTARTED] = SAMPLE_CALL_RESTARTED,
                                         [REPAIR_CONTINUED] = SAMPLE_CALL_RESTARTED,
                                         [REPAIR_IMPOSSIBLE] = SAMPLE_CALL_CUT};
    unsigned flags = by_repair[raw->stop.repair] | (raw->stop.remote ? SAMPLE_REMOTE : 0);
    if (raw->stop.outcome == STOP_NEVER_CAME)
        return flags | SAMPLE_WOULD_NOT_STOP |
               (raw->listed_state == STATE_RUNNING ? 0 : SAMPLE_IN_KERNEL);
    return flags | (raw_sample_was_interrupted(raw) ? SAMPLE_INTERRUPTED : 0);
}

/* A worker without priority tends to get its CPU just when a thread begins or ends a wait. */
static void correct_by_switch_log(const struct raw_sample *raw, struct verdict *verdict)
{
    enum thread_state state = verdict->activity.state;
    if (raw->perf != PERF_NOT_TRIED || !raw->switches.switched_since)
        return;
    if (resolve_blocked_late(raw) && state != STATE_STOPPED) {
        verdict->activity.flags |= SAMPLE_WORK_UNSEEN;
        verdict->reason = "began to wait after the instant, by the switch log";
    } else if (raw->switches.at_instant == SWITCH_WAITING && !raw->switches.by_our_stop &&
               raw->stop.outcome == STOP_TAKEN && raw->listed_state == STATE_RUNNING &&
               raw->call.number == SYSCALL_NONE) {
        verdict->activity.flags |= SAMPLE_WAIT_UNSEEN | SAMPLE_QUEUED;
        verdict->reason = "left its wait after the instant, by the switch log";
    }
}

/* `blank` are the flags that say all that is known, if there is no earlier sample. */
static struct activity impute(struct activity seen, const struct earlier_sample *earlier,
                              unsigned blank)
{
    unsigned flags = seen.flags & OF_THE_SHOT;
    if (!earlier->usable)
        return (struct activity){STATE_RUNNING, flags | blank};
    return (struct activity){earlier->state,
                             flags | (earlier->flags & ~(OF_THE_SHOT | SAMPLE_QUEUED))};
}

struct resolution resolve(const struct raw_sample *raw, const struct resolve_history *history)
{
    struct verdict verdict = judge_state(raw);
    verdict.activity.flags |= flags_of_stop(raw);
    correct_by_switch_log(raw, &verdict);
    struct activity seen = verdict.activity;

    struct resolved_call call = resolve_call(raw, history, seen);
    seen.flags |= call.flags;
    struct resolution resolution = {seen,      verdict.reason, seen, call.number, call.timeout_ns,
                                    call.site, IMPUTE_NOTHING};
    if (seen.flags & SAMPLE_WORK_UNSEEN) {
        resolution.imputation = IMPUTE_WORK;
        resolution.at_instant = impute(seen, &history->work, SAMPLE_MODE_UNKNOWN);
    } else if ((seen.flags & SAMPLE_WAIT_UNSEEN) && (seen.flags & SAMPLE_QUEUED)) {
        resolution.imputation = IMPUTE_WAIT;
        resolution.at_instant = impute(seen, &history->wait, SAMPLE_IN_KERNEL | SAMPLE_QUEUED);
    }
    return resolution;
}
