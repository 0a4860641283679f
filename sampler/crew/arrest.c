#include "sampler/crew/arrest.h"

#include "base/clock.h"
#include "base/limits.h"
#include "sampler/capture/calls.h"
#include "sampler/capture/look.h"
#include "sampler/capture/waking.h"

#include <errno.h>

/* A stop takes a few microseconds unless the thread is in the way of something else. */
#define ORDINARY_WAIT (100 * MICROSECOND)
#define LONGEST_HOLD (200 * MILLISECOND)
#define LONGEST_WAIT (500 * MILLISECOND)

struct suspect {
    struct capture *capture;
    int64_t stopped_ns;  /* 0 until it has */
    int64_t waited_ns;   /* for this stop, while nobody else was held */
    int64_t enqueued_ns; /* about when it last began to wait for a CPU; 0 if unknown */
    bool exited, has_sched;
    struct proc_sched sched; /* from just before the interrupt */
};

struct error *arrest_init(struct arrest *arrest)
{
    *arrest = (struct arrest){0};
    return tracer_init(&arrest->tracer);
}

void arrest_deinit(struct arrest *arrest)
{
    tracer_deinit(&arrest->tracer);
    VECTOR_DEINIT(&arrest->suspects);
    VECTOR_DEINIT(&arrest->held);
}

void arrest_interrupt(struct arrest *arrest, struct capture *draft, bool crowded)
{
    if (!arrest->suspects.count) {
        arrest->excused_ns = 0;
        tracer_begin(&arrest->tracer);
    }
    struct suspect suspect = {.capture = draft};
    suspect.has_sched = !crowded && waking_begin(draft, &suspect.sched);
    /* A 32-bit call could not be repaired, and the walker learns of an execve only later. */
    int failure = draft->task->target->untouchable || draft->stat.narrow
                      ? ENOEXEC
                      : tracer_interrupt(&arrest->tracer, draft->task->tid);
    draft->refusal = failure;
    arrest->awaited += !failure;
    VECTOR_PUSH(&arrest->suspects, suspect);
}

bool arrest_is_full(const struct arrest *arrest)
{
    return arrest->suspects.count >= LIMIT_HELD;
}

static bool is_awaited(const struct suspect *suspect)
{
    return !suspect->capture->refusal && !suspect->stopped_ns && !suspect->exited;
}

static struct suspect *find_awaited(struct arrest *arrest, pid_t tid)
{
    VECTOR_FOR_EACH (suspect, &arrest->suspects)
        if (suspect->capture->task->tid == tid && is_awaited(suspect))
            return suspect;
    return NULL;
}

/* Before anything else, so that the call is whole again even if we die the next moment. */
static unsigned repair_call(const struct task *task, const struct system_call *call,
                            struct user_regs_struct *raw)
{
    struct repair repair = call_repair(call);
    if (repair.restart || (repair.restart_if_filtered && task_is_filtered(task))) {
        arch.set_result(raw, RESULT_RESTART_UNLESS_HANDLED);
        hold_set_registers(task->tid, raw);
    }
    return repair.flags;
}

static void copy_stopped(struct suspect *suspect, const struct stop *stop, uint8_t *scratch)
{
    struct user_regs_struct raw;
    if (!hold_get_registers(stop->tid, &raw))
        return;
    struct capture draft = *suspect->capture;
    capture_discard(&draft);
    arch.decode_stop(&raw, &draft.registers, &draft.call);
    draft.flags |= SAMPLE_INTERRUPTED;
    if (stop->kind == STOP_GROUP)
        draft.state = STATE_STOPPED;
    else
        draft.flags |= repair_call(draft.task, &draft.call, &raw);
    capture_fill(&draft, scratch);
    if (stop->kind != STOP_GROUP && call_fell_short(&draft.call, stop->tid, draft.descriptor))
        draft.flags |= SAMPLE_CALL_CUT;
    if (stop->kind != STOP_GROUP && suspect->has_sched)
        waking_judge(&draft, &suspect->sched);
    free(suspect->capture);
    suspect->capture = capture_keep(&draft);
}

static void release_held(struct arrest *arrest)
{
    VECTOR_FOR_EACH (stop, &arrest->held)
        tracer_release(&arrest->tracer, stop);
    arrest->held.count = 0;
}

static void on_stop(struct arrest *arrest, const struct stop *stop, int64_t waited_ns,
                    uint8_t *scratch)
{
    struct suspect *suspect = find_awaited(arrest, stop->tid);
    arrest->awaited -= suspect != NULL;
    if (stop->kind == STOP_EXIT) {
        if (suspect)
            suspect->exited = true;
        return;
    }
    if (suspect) {
        suspect->stopped_ns = clock_now();
        suspect->waited_ns = waited_ns;
        copy_stopped(suspect, stop, scratch);
    }
    /* A stop that was not taken would be reported again. */
    if (stop->kind == STOP_SIGNAL || !suspect || (arrest->awaited && arrest->tracer.traced == 1))
        tracer_release(&arrest->tracer, stop);
    else
        VECTOR_PUSH(&arrest->held, *stop);
}

/* One that is running will stop when its call ends or its turn comes. Others may never. */
static bool is_worth_waiting(struct arrest *arrest)
{
    if (clock_now() - arrest->waiting_ns > LONGEST_WAIT)
        return false;
    VECTOR_FOR_EACH (suspect, &arrest->suspects) {
        struct proc_stat stat;
        if (is_awaited(suspect) && task_read_stat(suspect->capture->task, &stat) &&
            (stat.state == 'R' || stat.state == 't'))
            return true;
    }
    return false;
}

/* They are still seized, so none can get back to its own code while it is read. */
static void read_missing(struct arrest *arrest, uint8_t *scratch)
{
    VECTOR_FOR_EACH (suspect, &arrest->suspects) {
        struct capture draft;
        if (is_awaited(suspect) && look_at_stuck(suspect->capture->task, scratch, &draft)) {
            capture_discard(suspect->capture);
            free(suspect->capture);
            suspect->capture = capture_keep(&draft);
        }
    }
}

void arrest_collect(struct arrest *arrest, int64_t patience_ns, uint8_t *scratch)
{
    int64_t progress_ns = arrest->waiting_ns = clock_now(), alone_since_ns = progress_ns;
    while (arrest->awaited) {
        tracer_nudge(&arrest->tracer, arrest->held.count ? patience_ns : 0);
        struct stop stop = tracer_wait(&arrest->tracer);
        int64_t now = clock_now();
        if (stop.kind == STOP_NOBODY)
            return;
        if (stop.kind != STOP_NUDGED && stop.kind != STOP_OVERDUE) {
            on_stop(arrest, &stop, arrest->held.count ? 0 : now - alone_since_ns, scratch);
            progress_ns = alone_since_ns = now;
            continue;
        }
        if (arrest->held.count &&
            (now - arrest->waiting_ns > LONGEST_HOLD || now - progress_ns >= patience_ns)) {
            release_held(arrest);
            alone_since_ns = now;
        }
        if (stop.kind == STOP_OVERDUE && !is_worth_waiting(arrest)) {
            arrest->excused_ns += now - alone_since_ns;
            read_missing(arrest, scratch);
            return;
        }
    }
}

/* Threads that were killed while held must be reaped, or an execve would wait for them. */
static void reap_killed(struct arrest *arrest)
{
    while (arrest->tracer.traced > arrest->awaited) {
        struct stop stop = tracer_wait(&arrest->tracer);
        if (stop.kind == STOP_NOBODY || stop.kind == STOP_OVERDUE)
            return;
        if (stop.kind != STOP_EXIT && stop.kind != STOP_NUDGED)
            tracer_release(&arrest->tracer, &stop);
    }
}

/* The kernel books a wait for a CPU when it ends, which for this thread was on its way to stop. */
static void weigh_wait(struct arrest *arrest, struct suspect *suspect, int64_t frozen_ns)
{
    struct capture *capture = suspect->capture;
    struct proc_schedstat after;
    bool long_wait = suspect->waited_ns > ORDINARY_WAIT;
    bool plainly_running =
        !long_wait && arrest->suspects.count == 1 && capture->call.number == SYSCALL_NONE;
    if (capture->state != STATE_RUNNING || plainly_running ||
        !task_read_schedstat(capture->task, &after))
        return;
    waking_note_release(capture, &after);
    int64_t queued = (int64_t)(after.queued_ns - capture->schedstat.queued_ns);
    int64_t ran = (int64_t)(after.cpu_ns - capture->schedstat.cpu_ns);
    suspect->enqueued_ns = suspect->stopped_ns - queued;
    /* Where it is not known: one that often sleeps, and was kept waiting in such a call. */
    bool woken = capture->waking == WAKING_UNKNOWN &&
                 call_nature(capture->call.number)->timeout != TIMEOUT_ABSENT &&
                 capture->task->blocked_history && queued > ORDINARY_WAIT;
    if (woken || suspect->enqueued_ns < frozen_ns)
        capture->flags |= SAMPLE_QUEUED;
    if (!long_wait)
        return;
    bool slept = after.runs > capture->schedstat.runs + 2;
    int64_t own = slept ? suspect->waited_ns : queued + ran - (arrest->waiting_ns - frozen_ns);
    arrest->excused_ns += own < 0 ? 0 : own < suspect->waited_ns ? own : suspect->waited_ns;
}

/* Of the threads of one CPU only one had it: the last to lose it. */
static void settle_rivalry(struct suspect **running, struct suspect *suspect)
{
    if (!suspect->enqueued_ns || (suspect->capture->flags & SAMPLE_QUEUED))
        return;
    struct suspect *rival = *running;
    if (!rival || rival->capture->stat.cpu != suspect->capture->stat.cpu) {
        *running = suspect;
        return;
    }
    *running = suspect->enqueued_ns > rival->enqueued_ns ? suspect : rival;
    (*running == suspect ? rival : suspect)->capture->flags |= SAMPLE_QUEUED;
}

static void note_missing(struct capture *capture)
{
    /* One that has had a CPU and not stopped is in the kernel. One that has had none is anywhere.
     */
    struct proc_schedstat now;
    bool starved = capture->state == STATE_RUNNING && task_read_schedstat(capture->task, &now) &&
                   now.runs == capture->schedstat.runs && now.cpu_ns == capture->schedstat.cpu_ns;
    capture->flags |= SAMPLE_WOULD_NOT_STOP | (starved ? SAMPLE_QUEUED : SAMPLE_IN_KERNEL);
    capture_note_wchan(capture);
}

void arrest_finish(struct arrest *arrest, int64_t frozen_since_ns, struct haul *haul)
{
    if (!arrest->suspects.count)
        return;
    release_held(arrest);
    reap_killed(arrest);
    tracer_end(&arrest->tracer);
    struct suspect *running = NULL;
    VECTOR_FOR_EACH (suspect, &arrest->suspects) {
        struct capture *capture = suspect->capture;
        struct proc_stat stat;
        if (capture->flags & SAMPLE_INTERRUPTED)
            weigh_wait(arrest, suspect, frozen_since_ns);
        else if (suspect->exited || !task_read_stat(capture->task, &stat))
            capture->task->gone = suspect->exited || errno == ESRCH;
        else if (is_awaited(suspect))
            note_missing(capture);
        settle_rivalry(&running, suspect);
        haul_add(haul, capture);
    }
    arrest->suspects.count = arrest->awaited = 0;
}
