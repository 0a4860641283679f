/*
 * Recovers a call's first argument where its result has overwritten it, as on aarch64.
 *
 * The kernel keeps it as orig_x0, which no register set has. procfs shows it for a thread that is
 * in a call, and a tracer may say that a stopped thread is in one.
 *
 * A thread that has just returned from a signal handler stands after its call too, but orig_x0 is
 * then that of rt_sigreturn: whatever the handler left in x0. Such a call must not be repaired. The
 * signal's frame gives it away, beneath the stack pointer or on the thread's alternate stack.
 */
#pragma once

#include "sampler/proc/parse.h"
#include "sampler/ptrace/stopped.h"

#include <signal.h>

/* For a thread that has stopped after its call. Returns false if it has come from a handler. */
bool first_argument_recover(struct stopped_thread *thread);
/* For a thread that was seen blocked in a call, whose argument can then be recognised. */
void first_argument_note(pid_t tid, const struct proc_syscall *blocked);

/* Only the thread itself can tell where its alternate stack is, by calling sigaltstack. */
struct stack_query {
    uint64_t address; /* of the answer, beneath its stack pointer */
    stack_t overwritten;
};

/* Whether it must be asked that before its call is repaired. */
bool first_argument_needs_query(const struct stopped_thread *thread);
/* Gives it the registers for that call, unless it returns false. */
bool first_argument_begin_query(const struct stopped_thread *thread, struct stack_query *query);
/* After that call. Returns whether the argument stands. */
bool first_argument_end_query(const struct stopped_thread *thread, struct stack_query *query);
