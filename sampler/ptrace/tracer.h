/*
 * The tracees of one of our threads, from PTRACE_SEIZE until each can be let go unharmed.
 *
 * Linux discards a signal that a process ignores only if the thread that it is addressed to is not
 * traced. While such an *addressee* is held, the signal wakes another thread instead, and cuts that
 * one's call. So threads in calls that could be cut are *guarded* meanwhile: seized, and not
 * interrupted. One that is woken then stops, and its call is repaired like any other.
 */
#pragma once

#include "sampler/ptrace/repair.h"

struct tracer;

enum tracee_role {
    ROLE_ADDRESSEE = 1 << 0, /* of signals to its process, with guarded threads beside it */
    ROLE_GUARDED = 1 << 1,   /* stays traced for as long as an addressee of its process is */
};

/* On the thread that will use it. */
MUST_CHECK struct error *tracer_create(struct tracer **tracer);
/* Sees every call and stop through to its end, which can take for ever. The thread must then exit.
 */
void tracer_destroy(struct tracer *tracer);

/* Both return 0 or an errno value: EBUSY if another of our own threads traces it. */
int tracer_guard(struct tracer *tracer, pid_t pid, pid_t tid);
int tracer_interrupt(struct tracer *tracer, pid_t pid, pid_t tid, unsigned roles);

/* What tracer_wait reports: the stop or exit of a thread that was interrupted, or that none came.
 */
struct trace_event {
    struct stop stop;
    bool has_registers;
    struct registers registers;
    struct system_call call;
    enum repair_outcome repair;
};

/*
 * A thread that has stopped stays held until tracer_release, or until the next wait if it has a
 * signal to take. Returns STOP_TICK at intervals of `tick_ns`, unless that is 0, and sometimes
 * sooner.
 */
struct trace_event tracer_wait(struct tracer *tracer, int64_t tick_ns);
size_t tracer_held_count(const struct tracer *tracer);
void tracer_release(struct tracer *tracer);

/* Releases, and stops expecting the stops that have not come. */
void tracer_end_batch(struct tracer *tracer);
/* Whether it has tracees left after that. Its thread must then hand on its other work. */
bool tracer_has_leftovers(const struct tracer *tracer);

/* From a signal handler: calls that are still being continued at that time are ended short. */
void tracers_set_deadline(int64_t deadline_ns);
/* From any thread: when an ignored signal last reached a guarded thread of the process, or 0. */
int64_t tracers_take_ignored_signal(pid_t pid);
