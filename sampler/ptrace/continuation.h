/*
 * Has a thread run the remainder of its call, step by step under PTRACE_SYSCALL, and then gives it
 * back its registers with the whole result. A real signal ends the call as it would have.
 */
#pragma once

#include "sampler/ptrace/remainder.h"
#include "sampler/ptrace/stopped.h"

/*
 * `thread` is as at the stop that cut the call. Without a remainder it is one that has been put
 * back on its call, and is followed only until it has entered that again. So a handler that runs
 * first still ends the call, and a seccomp filter sees the call's own number.
 */
struct continuation *continuation_create(const struct stopped_thread *thread,
                                         const struct remainder *remainder);
void continuation_destroy(struct continuation *continuation);

/*
 * These two return true if they have resumed the thread. Otherwise it is still stopped, with the
 * registers that end the call, and is to be let go with whatever signal it has stopped for.
 */
bool continuation_begin(struct continuation *continuation);
bool continuation_take_stop(struct continuation *continuation, struct stop *stop);

/*
 * Whether it has ended with the thread stopped on its way into the call. To detach there would
 * leave the thread a pending signal, and so cut the call again.
 */
bool continuation_has_entered(const struct continuation *continuation);

/* Ends the call at its next stop, with what it has done by then. */
void continuation_abandon(struct continuation *continuation);
int64_t continuation_began_ns(const struct continuation *continuation);

/* The call that a thread is in while it is continued, as the program made it. */
struct continued_call {
    uint64_t serial; /* tells it from the thread's next one */
    struct registers registers;
    struct system_call call;
};

/* From any thread. Costs one atomic load while nothing is being continued. */
bool continuation_find(pid_t tid, struct continued_call *continued);
