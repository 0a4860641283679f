/*
 * The one module that calls ptrace. A tracer is one of our threads: the kernel ties a tracee to it.
 *
 * Whatever happens to stackshot, nobody stays held: its death detaches, a signal is never taken
 * out of a stop, and while anything is traced a timer sends SIGCONT in case we have been stopped.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>
#include <time.h>

struct tracer {
    timer_t rescue, nudge;
    int64_t nudge_ns;
    size_t traced;
    /* Something may still be traced that cannot be let go. Only this thread's exit frees it. */
    bool entangled;
};

/* Once, before any tracer exists. */
void hold_install_handlers(void);

MUST_CHECK struct error *tracer_init(struct tracer *tracer);
void tracer_deinit(struct tracer *tracer);

/* Everything below happens between these two. */
void tracer_begin(struct tracer *tracer);
void tracer_end(struct tracer *tracer);

/* Returns 0, or an errno value: ETIMEDOUT when an execve in the target is in the way. */
int tracer_interrupt(struct tracer *tracer, pid_t tid);

enum stop_kind {
    STOP_INTERRUPT,
    STOP_GROUP,   /* job control has stopped it, and it stays so when released */
    STOP_SIGNAL,  /* on its way to a signal: release it before waiting again */
    STOP_EXIT,    /* it has been reaped */
    STOP_NUDGED,  /* nothing yet, and the interval of tracer_nudge has passed */
    STOP_OVERDUE, /* nothing yet, and many milliseconds have passed */
    STOP_NOBODY,  /* nothing is traced any more */
};

struct stop {
    enum stop_kind kind;
    pid_t tid;
    int signal; /* of STOP_SIGNAL */
    int status; /* of STOP_EXIT, as from waitpid */
};

/* Makes tracer_wait return at this interval; 0 turns that off. */
void tracer_nudge(struct tracer *tracer, int64_t interval_ns);
struct stop tracer_wait(struct tracer *tracer);
/* Spins until tracer_wait has something to report, which is quicker than being woken for it. */
void tracer_spin(int64_t longest_ns);

/* False for a thread that has been killed, or that runs 32-bit code. */
bool hold_get_registers(pid_t tid, struct user_regs_struct *registers);
void hold_set_registers(pid_t tid, struct user_regs_struct *registers);

/* A thread that was killed while held stays traced, and tracer_wait reports its exit. */
void tracer_release(struct tracer *tracer, const struct stop *stop);
