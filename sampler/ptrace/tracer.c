#include "sampler/ptrace/tracer.h"

#include "base/clock.h"
#include "base/table.h"
#include "sampler/calls/calls.h"
#include "sampler/proc/files.h"
#include "sampler/proc/signals.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define REMEMBERED_PROCESSES 1024
#define ADDRESSEE_TICK (150 * MICROSECOND) /* longer than a stop takes if there is a CPU for it */

enum tracee_state {
    TRACEE_RUNNING,     /* no stop is expected, and our thread's exit lets go of it */
    TRACEE_INTERRUPTED, /* its stop or its exit is expected */
    TRACEE_HELD,
    TRACEE_CONTINUED,
};

struct tracee {
    pid_t pid, tid;
    unsigned roles; /* enum tracee_role */
    enum tracee_state state;
    bool reported; /* the caller waits for its stop */
    bool woken;    /* a signal caused the stop that it is held in */
    int signal;    /* that it is held on its way to */
    struct continuation *continuation;
};

struct tracer {
    struct ptrace_timers timers;
    struct table tracees; /* by tid */
    size_t held, addressees;
    struct tracee *signalled; /* held, and would be reported by every wait */
    bool watchdog_running;
    bool has_unlisted; /* an execve has got in the way, and something else may be traced */
};

static _Atomic int64_t continuations_deadline_ns;
/* By pid. Processes that share a slot only make each other more careful. */
static _Atomic int64_t ignored_signal_ns[REMEMBERED_PROCESSES];

void tracers_set_deadline(int64_t deadline_ns)
{
    continuations_deadline_ns = deadline_ns;
}

int64_t tracers_take_ignored_signal(pid_t pid)
{
    return atomic_exchange(&ignored_signal_ns[pid % REMEMBERED_PROCESSES], 0);
}

static bool is_ignored(const struct tracee *tracee, int signal)
{
    return signal && (proc_read_signals(tracee->pid, tracee->tid).ignored & SIGNAL_BIT(signal));
}

static void note_ignored_signal(const struct tracee *tracee)
{
    ignored_signal_ns[tracee->pid % REMEMBERED_PROCESSES] = clock_now();
}

struct error *tracer_create(struct tracer **tracer)
{
    struct ptrace_timers timers;
    TRY(ptrace_timers_init(&timers));
    *tracer = NEW(struct tracer);
    (*tracer)->timers = timers;
    return NULL;
}

static struct tracee *add(struct tracer *tracer, pid_t pid, pid_t tid)
{
    struct tracee *tracee = table_get(&tracer->tracees, &tid, sizeof tid, sizeof *tracee, NULL);
    *tracee = (struct tracee){.pid = pid, .tid = tid};
    return tracee;
}

static void set_state(struct tracer *tracer, struct tracee *tracee, enum tracee_state state)
{
    tracer->held += (state == TRACEE_HELD) - (tracee->state == TRACEE_HELD);
    if (tracer->signalled == tracee)
        tracer->signalled = NULL;
    tracee->state = state;
}

static void set_roles(struct tracer *tracer, struct tracee *tracee, unsigned roles)
{
    tracer->addressees += !!(roles & ROLE_ADDRESSEE) - !!(tracee->roles & ROLE_ADDRESSEE);
    tracee->roles = roles;
}

static void forget(struct tracer *tracer, struct tracee *tracee)
{
    set_state(tracer, tracee, TRACEE_RUNNING);
    set_roles(tracer, tracee, 0);
    continuation_destroy(tracee->continuation);
    table_remove(&tracer->tracees, tracee);
}

static int seize(struct tracer *tracer, pid_t pid, pid_t tid, struct tracee **tracee)
{
    if ((*tracee = table_find(&tracer->tracees, &tid, sizeof tid)))
        return 0;
    if (!tracer->watchdog_running)
        ptrace_set_watchdog(&tracer->timers, tracer->watchdog_running = true);
    int failure = ptrace_seize(tid);
    uint64_t other;
    if (failure == EPERM && proc_read_status(pid, tid, "TracerPid", 10, &other)) {
        bool ours = other && proc_read_stat(getpid(), (pid_t)other, &(struct proc_stat){0});
        failure = ours ? EBUSY : ptrace_seize(tid); /* whoever had it may just have let go */
    }
    tracer->has_unlisted |= failure == ETIMEDOUT;
    if (!failure)
        *tracee = add(tracer, pid, tid);
    return failure;
}

int tracer_guard(struct tracer *tracer, pid_t pid, pid_t tid)
{
    struct tracee *tracee;
    int failure = seize(tracer, pid, tid, &tracee);
    if (!failure)
        set_roles(tracer, tracee, tracee->roles | ROLE_GUARDED);
    return failure;
}

int tracer_interrupt(struct tracer *tracer, pid_t pid, pid_t tid, unsigned roles)
{
    struct tracee *tracee;
    int failure = seize(tracer, pid, tid, &tracee);
    if (failure || tracee->state == TRACEE_HELD || tracee->state == TRACEE_CONTINUED)
        return failure ? failure : EBUSY;
    if (!ptrace_interrupt(tid)) {
        tracer->has_unlisted = true;
        forget(tracer, tracee);
        return ESRCH;
    }
    set_state(tracer, tracee, TRACEE_INTERRUPTED);
    set_roles(tracer, tracee, tracee->roles | roles);
    tracee->reported = true;
    return 0;
}

/* Another thread may take the signal that woke one, which would then leave its call unseen. */
static void interrupt_woken_guards(struct tracer *tracer, pid_t pid)
{
    TABLE_FOR_EACH (struct tracee, guard, &tracer->tracees) {
        struct proc_stat stat;
        if (guard->pid == pid && guard->state == TRACEE_RUNNING &&
            proc_read_stat(pid, guard->tid, &stat) && (stat.state == 'R' || stat.state == 't') &&
            ptrace_interrupt(guard->tid))
            set_state(tracer, guard, TRACEE_INTERRUPTED);
    }
}

/* Before a stopped thread goes on, and takes a signal that has woken a guard. */
static void check_shared_signal(struct tracer *tracer, const struct tracee *stopped)
{
    if (tracer->addressees && is_ignored(stopped, ptrace_shared_signal(stopped->tid))) {
        note_ignored_signal(stopped);
        interrupt_woken_guards(tracer, stopped->pid);
    }
}

static bool needs_guarding(const struct tracer *tracer, const struct tracee *tracee)
{
    if (!tracer->addressees || tracee->roles != ROLE_GUARDED)
        return false;
    TABLE_FOR_EACH (struct tracee, other, &tracer->tracees)
        if (other->pid == tracee->pid && (other->roles & ROLE_ADDRESSEE))
            return true;
    return false;
}

static void let_go(struct tracer *tracer, struct tracee *tracee)
{
    pid_t pid = tracee->pid;
    bool addressee = tracee->roles & ROLE_ADDRESSEE;
    bool entering = tracee->continuation && continuation_has_entered(tracee->continuation);
    continuation_destroy(tracee->continuation);
    tracee->continuation = NULL;
    if (entering || needs_guarding(tracer, tracee)) {
        ptrace_resume(tracee->tid, tracee->signal);
        set_state(tracer, tracee, TRACEE_RUNNING);
        return;
    }
    /* One that was killed while held stays traced, and must be reaped. */
    if (ptrace_detach(tracee->tid, tracee->signal))
        forget(tracer, tracee);
    else
        set_state(tracer, tracee, TRACEE_INTERRUPTED);
    if (addressee)
        interrupt_woken_guards(tracer, pid);
}

static void release(struct tracer *tracer, struct tracee *tracee)
{
    check_shared_signal(tracer, tracee);
    if (tracee->continuation && !tracee->signal && continuation_begin(tracee->continuation))
        set_state(tracer, tracee, TRACEE_CONTINUED);
    else
        let_go(tracer, tracee);
}

/*
 * Once resumed it may wait long for a CPU, and then take a signal that has woken another guard
 * meanwhile. After the addressee has been let go, no such signal comes.
 */
static bool waits_for_addressee(const struct tracer *tracer, const struct tracee *guard)
{
    if (!tracer->addressees || guard->roles != ROLE_GUARDED || !guard->woken || guard->signal)
        return false;
    TABLE_FOR_EACH (struct tracee, other, &tracer->tracees)
        if (other->pid == guard->pid && (other->roles & ROLE_ADDRESSEE) &&
            (other->reported || other->state == TRACEE_HELD))
            return true;
    return false;
}

void tracer_release(struct tracer *tracer)
{
    TABLE_FOR_EACH (struct tracee, tracee, &tracer->tracees)
        if (tracee->state == TRACEE_HELD && (tracee->roles & ROLE_ADDRESSEE))
            release(tracer, tracee);
    TABLE_FOR_EACH (struct tracee, tracee, &tracer->tracees)
        if (tracee->state == TRACEE_HELD && !waits_for_addressee(tracer, tracee))
            release(tracer, tracee);
}

size_t tracer_held_count(const struct tracer *tracer)
{
    return tracer->held;
}

/* Holds a thread that has stopped, with its call repaired. */
static struct trace_event hold(struct tracer *tracer, struct tracee *tracee, struct stop stop)
{
    struct trace_event event = {.stop = stop};
    struct stopped_thread thread;
    if ((event.has_registers = stopped_read(tracee->pid, stop.tid, &thread))) {
        event.repair = repair_call(&stop, &thread, &tracee->continuation);
        event.registers = thread.registers;
        event.call = thread.call;
    }
    set_state(tracer, tracee, TRACEE_HELD);
    tracee->signal = stop.signal;
    if (is_ignored(tracee, stop.signal)) {
        tracee->signal = 0;
        if (tracee->roles)
            note_ignored_signal(tracee);
    }
    return event;
}

/* Even one that was only seized must stop before a set-uid program begins: see exec.h. */
static void stop_after_exec(struct tracer *tracer, struct tracee *tracee)
{
    continuation_destroy(tracee->continuation);
    tracee->continuation = NULL;
    set_state(tracer, tracee, TRACEE_INTERRUPTED);
    ptrace_consume_stop(tracee->tid); /* until then, a thread that has changed its id is refused */
    ptrace_interrupt(tracee->tid);
    ptrace_resume(tracee->tid, 0);
}

static void continue_call(struct tracer *tracer, struct tracee *tracee, struct stop stop)
{
    check_shared_signal(tracer, tracee);
    if (continuation_take_stop(tracee->continuation, &stop))
        return;
    tracee->signal = stop.signal;
    let_go(tracer, tracee);
}

/* Deals with one stop. Returns true if it is for the caller, with the thread still held. */
static bool dispatch(struct tracer *tracer, struct stop stop, struct trace_event *event)
{
    struct tracee *tracee = table_find(&tracer->tracees, &stop.tid, sizeof stop.tid);
    if (!tracee) /* an execve has given one of them the leader's id */
        tracee = add(tracer, stop.tid, stop.tid);
    if (stop.kind == STOP_EXEC) {
        stop_after_exec(tracer, tracee);
        return false;
    }
    bool reported = tracee->reported;
    tracee->reported = false;
    *event = (struct trace_event){.stop = stop};
    if (stop.kind == STOP_EXIT) {
        forget(tracer, tracee);
    } else if (tracee->state != TRACEE_CONTINUED) {
        *event = hold(tracer, tracee, stop);
        tracee->woken = !reported && stop.kind == STOP_SIGNAL;
        if (!reported && !waits_for_addressee(tracer, tracee))
            release(tracer, tracee);
        else if (tracee->signal)
            tracer->signalled = tracee;
        else if (table_count(&tracer->tracees) > 1)
            ptrace_consume_stop(stop.tid);
    } else {
        continue_call(tracer, tracee, stop);
    }
    return reported;
}

static bool is_of_a_thread(struct stop stop)
{
    return stop.kind != STOP_TICK && stop.kind != STOP_OVERDUE && stop.kind != STOP_NOBODY;
}

static void forget_all(struct tracer *tracer)
{
    TABLE_FOR_EACH (struct tracee, tracee, &tracer->tracees)
        forget(tracer, tracee);
    tracer->has_unlisted = false;
}

/* While one waits for a CPU, any thread that we have let go lately may take its signal. */
static void check_slow_addressees(struct tracer *tracer)
{
    TABLE_FOR_EACH (struct tracee, tracee, &tracer->tracees) {
        if (!(tracee->roles & ROLE_ADDRESSEE))
            continue;
        struct proc_signals signals = proc_read_signals(tracee->pid, tracee->tid);
        if (signals.pending & signals.ignored & ~signals.blocked) {
            note_ignored_signal(tracee);
            interrupt_woken_guards(tracer, tracee->pid);
        }
    }
}

struct trace_event tracer_wait(struct tracer *tracer, int64_t tick_ns)
{
    if (tracer->signalled)
        release(tracer, tracer->signalled);
    else if (table_count(&tracer->tracees) == 1)
        tracer_release(tracer); /* a lone stop is not consumed */
    ptrace_set_tick(&tracer->timers, tracer->addressees ? ADDRESSEE_TICK : tick_ns);
    for (;;) {
        struct trace_event event = {.stop = ptrace_wait(&tracer->timers)};
        if (event.stop.kind == STOP_TICK && tracer->addressees)
            check_slow_addressees(tracer);
        if (event.stop.kind == STOP_NOBODY)
            forget_all(tracer);
        if (!is_of_a_thread(event.stop) || dispatch(tracer, event.stop, &event))
            return event;
    }
}

bool tracer_has_leftovers(const struct tracer *tracer)
{
    return ptrace_has_failed() || tracer->has_unlisted || table_count(&tracer->tracees);
}

void tracer_end_batch(struct tracer *tracer)
{
    TABLE_FOR_EACH (struct tracee, tracee, &tracer->tracees)
        tracee->reported = false;
    tracer_release(tracer);
    ptrace_set_tick(&tracer->timers, 0);
    /* The kernel reports the newest tracee first, so one from an earlier batch may be waiting. */
    for (size_t left = table_count(&tracer->tracees); left && ptrace_spin(0); left--) {
        struct stop stop = ptrace_wait(&tracer->timers);
        if (is_of_a_thread(stop))
            dispatch(tracer, stop, &(struct trace_event){0});
    }
    if (tracer->watchdog_running && !tracer_has_leftovers(tracer))
        ptrace_set_watchdog(&tracer->timers, tracer->watchdog_running = false);
}

/* The pending interrupt can cut nothing in a vfork that waits for its child. */
static bool may_stay_unstopped(const struct tracee *tracee)
{
    char text[256];
    struct proc_syscall syscall;
    return proc_read(tracee->pid, tracee->tid, "syscall", text, sizeof text) &&
           parse_syscall(text, &syscall) && !syscall.running &&
           (call_nature(syscall.call.number)->traits & CALL_FORKS);
}

static bool is_past_deadline(const struct continuation *continuation)
{
    int64_t deadline_ns = continuations_deadline_ns;
    return continuation_began_ns(continuation) < deadline_ns && clock_now() > deadline_ns;
}

/* Gives up on the tracees that need not, or cannot, be waited for any longer. */
static void review(struct tracer *tracer)
{
    TABLE_FOR_EACH (struct tracee, tracee, &tracer->tracees) {
        struct proc_stat stat;
        if (tracee->state == TRACEE_RUNNING)
            continue;
        /* A leader that has exited is not reported until all other threads have. */
        if (!ptrace_is_tracee(tracee->tid) || !proc_read_stat(tracee->pid, tracee->tid, &stat) ||
            proc_has_exited(&stat) ||
            (tracee->state == TRACEE_INTERRUPTED && stat.state == 'D' &&
             may_stay_unstopped(tracee))) {
            continuation_destroy(tracee->continuation);
            tracee->continuation = NULL;
            set_state(tracer, tracee, TRACEE_RUNNING);
            set_roles(tracer, tracee, 0);
        } else if (tracee->continuation && is_past_deadline(tracee->continuation)) {
            continuation_abandon(tracee->continuation);
            ptrace_interrupt(tracee->tid);
        }
    }
}

static bool expects_a_stop(const struct tracer *tracer)
{
    TABLE_FOR_EACH (struct tracee, tracee, &tracer->tracees)
        if (tracee->state != TRACEE_RUNNING)
            return true;
    return false;
}

/* Our exit would leave a guard's call unrepaired if a signal has just come for it. */
static bool interrupt_signalled_guards(struct tracer *tracer)
{
    bool any = false;
    TABLE_FOR_EACH (struct tracee, guard, &tracer->tracees) {
        if (!(guard->roles & ROLE_GUARDED))
            continue;
        struct proc_signals signals = proc_read_signals(guard->pid, guard->tid);
        if ((signals.pending & ~signals.blocked & signals.ignored) &&
            ptrace_interrupt(guard->tid)) {
            note_ignored_signal(guard);
            set_state(tracer, guard, TRACEE_INTERRUPTED);
            any = true;
        }
    }
    return any;
}

void tracer_destroy(struct tracer *tracer)
{
    if (!tracer)
        return;
    review(tracer);
    while (!ptrace_has_failed() &&
           (expects_a_stop(tracer) || interrupt_signalled_guards(tracer) || ptrace_spin(0))) {
        struct stop stop = ptrace_wait(&tracer->timers);
        if (is_of_a_thread(stop))
            dispatch(tracer, stop, &(struct trace_event){0});
        else
            review(tracer);
    }
    forget_all(tracer);
    ptrace_timers_deinit(&tracer->timers);
    free(tracer);
}
