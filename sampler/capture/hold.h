/*
 * The one module that calls ptrace. A holder belongs to one thread, which is the tracer.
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

struct holder {
    timer_t rescue, nudge;
    bool nudging;
    size_t traced;
    /* Something may still be traced that cannot be let go. Only this thread's exit frees it. */
    bool entangled;
};

/* Once, before any holder exists. */
void hold_install_handlers(void);

MUST_CHECK struct error *holder_init(struct holder *holder);
void holder_deinit(struct holder *holder);

/* Everything below happens between these two. */
void holder_begin(struct holder *holder);
void holder_end(struct holder *holder);

/* Returns 0, or an errno value: ETIMEDOUT when an execve in the target is in the way. */
int holder_interrupt(struct holder *holder, pid_t tid);

enum stop_kind {
    STOP_INTERRUPT,
    STOP_GROUP,   /* job control has stopped it, and it stays so when released */
    STOP_SIGNAL,  /* on its way to a signal: release it before waiting again */
    STOP_EXIT,    /* it has been reaped */
    STOP_NUDGED,  /* nothing yet, and the interval of holder_nudge has passed */
    STOP_OVERDUE, /* nothing yet, and many milliseconds have passed */
    STOP_NOBODY,  /* nothing is traced any more */
};

struct stop {
    enum stop_kind kind;
    pid_t tid;
    int signal; /* of STOP_SIGNAL */
    int status; /* of STOP_EXIT, as from waitpid */
};

/* Makes holder_wait return at this interval; 0 turns that off. */
void holder_nudge(struct holder *holder, int64_t interval_ns);
struct stop holder_wait(struct holder *holder);

/* False for a thread that has been killed, or that runs 32-bit code. */
bool hold_get_registers(pid_t tid, struct user_regs_struct *registers);
void hold_set_registers(pid_t tid, struct user_regs_struct *registers);

/* A thread that was killed while held stays traced, and holder_wait reports its exit. */
void holder_release(struct holder *holder, const struct stop *stop);
