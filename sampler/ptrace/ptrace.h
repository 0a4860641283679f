/*
 * The one module that calls ptrace, and the timers that bound its waits. The kernel ties a tracee
 * to the thread that seized it, so all of this is for the calling thread's tracees alone.
 *
 * Whatever happens to the tracer, nobody stays held: its death detaches, a signal is never taken
 * out of a stop, and while anything is traced a timer sends SIGCONT in case we have been stopped.
 */
#pragma once

#include "base/error.h"
#include "sampler/arch/arch.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

struct ptrace_timers {
    timer_t watchdog, backup, tick;
    int64_t tick_ns;
};

/* Whether this kernel lets a stop be waited for safely. */
MUST_CHECK struct error *ptrace_check_kernel(void);
/*
 * The first error that ptrace or a wait has given this thread for no cause that a tracee could
 * have, or NULL. Nothing can be relied on to let go after that but the thread's exit.
 */
MUST_CHECK struct error *ptrace_failure(void);
bool ptrace_has_failed(void);

/* Once, before any timers exist. */
void ptrace_install_handlers(void);

MUST_CHECK struct error *ptrace_timers_init(struct ptrace_timers *timers);
void ptrace_timers_deinit(struct ptrace_timers *timers);
/* The watchdog must run for as long as anything is traced. */
void ptrace_set_watchdog(struct ptrace_timers *timers, bool running);
/* Makes ptrace_wait return at this interval; 0 turns that off. */
void ptrace_set_tick(struct ptrace_timers *timers, int64_t interval_ns);

/*
 * Returns 0 or an errno value. ETIMEDOUT means that an execve in the target is in the way, and
 * that the thread may be traced all the same.
 */
int ptrace_seize(pid_t tid);
/* Fails if the thread's execve has given it the leader's id, under which it is still traced. */
bool ptrace_interrupt(pid_t tid);

enum stop_kind {
    STOP_INTERRUPT,
    STOP_GROUP,   /* job control has stopped it, and it stays so when detached */
    STOP_SIGNAL,  /* on its way to a signal */
    STOP_SYSCALL, /* entering or leaving a call, after ptrace_resume_to_call */
    STOP_EXEC,    /* in an execve that has succeeded, under the leader's id */
    STOP_EXIT,    /* it has been reaped */
    STOP_TICK,    /* nothing yet, and the interval of ptrace_set_tick has passed */
    STOP_OVERDUE, /* nothing yet, and the watchdog's many milliseconds have passed */
    STOP_NOBODY,  /* nothing is traced any more, or ptrace_has_failed */
};

struct stop {
    enum stop_kind kind;
    pid_t tid;
    int signal; /* of STOP_SIGNAL */
};

/* It reports the same stop again until the thread is resumed, or the stop is consumed. */
struct stop ptrace_wait(struct ptrace_timers *timers);
/* The thread stays stopped. A signal that it was about to take would now die with the tracer. */
void ptrace_consume_stop(pid_t tid);
/*
 * Spins until ptrace_wait has something to report, which is quicker than being woken for it, and
 * returns whether it has. With 0 it asks once.
 */
bool ptrace_spin(int64_t longest_ns);
bool ptrace_is_tracee(pid_t tid);

/* The rest are for a stopped thread, and fail if it has been killed: ptrace_wait then reaps it. */

/* Also false for one that runs 32-bit code. */
bool ptrace_get_registers(pid_t tid, struct stop_registers *registers);
void ptrace_set_registers(pid_t tid, struct stop_registers *registers);
struct code_at_pc ptrace_read_code(pid_t tid, uint64_t pc);
/* Only where `arch.restarts_before_stop`: the kernel's own note of the call that it is in. */
void ptrace_set_call_number(pid_t tid, long number);
/* Gives it another mask of blocked signals, and returns the one that it had. */
uint64_t ptrace_swap_mask(pid_t tid, uint64_t blocked);
/* The first signal that is queued for its whole process, or 0. */
int ptrace_shared_signal(pid_t tid);

/* `signal` is that of a STOP_SIGNAL, or 0 to discard it. */
bool ptrace_detach(pid_t tid, int signal);
void ptrace_resume(pid_t tid, int signal);
void ptrace_resume_to_call(pid_t tid);
