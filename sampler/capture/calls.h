/* What is known about each system call: its name, its arguments, and what an interrupt does to it.
 */
#pragma once

#include "sampler/arch/arch.h"

#include <sys/types.h>

enum call_trait {
    CALL_ON_DESCRIPTOR = 1 << 0, /* its first argument is one */
    /* Interrupted while it waits, it goes on as if nothing had happened, and keeps its deadline. */
    CALL_UNSHAKEN = 1 << 1,
    CALL_UNSHAKEN_ON_PIPE = 1 << 2,
    /* It can fail with EINTR though no handler ran, and has then done nothing. */
    CALL_REPEATABLE = 1 << 3,
    /* It moves data, and returns what it has moved so far when interrupted. */
    CALL_PARTIAL = 1 << 4,
    CALL_COUNTS_DOWN = 1 << 5, /* it overwrites its timeout with the time left */
    CALL_COUNTED = 1 << 6,     /* its return adds one to `syscw` in the thread's `io` file */
};

enum timeout_form {
    TIMEOUT_ABSENT,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_TIMESPEC,
    TIMEOUT_TIMEVAL,
    TIMEOUT_OPAQUE, /* a pointer to a time that may be absolute */
};

struct call_nature {
    unsigned traits;       /* enum call_trait */
    unsigned char kept;    /* a bit for each argument that is worth recording */
    unsigned char size_at; /* of CALL_PARTIAL: which argument is the size, or 0 */
    unsigned char timeout_at;
    enum timeout_form timeout;
};

/* Never NULL. */
const struct call_nature *call_nature(long number);
/* NULL if the headers that stackshot was built with do not know it. */
const char *call_name(long number);

/* The bytes that a call means to move, if an interrupt could make it move fewer; or else 0. */
uint64_t call_size(const struct system_call *call, pid_t tid);

/* What to do about a call that a stop has broken into. */
struct repair {
    bool restart;             /* make the kernel issue it again, unless a signal handler runs */
    bool restart_if_filtered; /* the same, if the thread is under seccomp */
    unsigned flags;           /* enum sample_flag */
};

struct repair call_repair(const struct system_call *call);

/* Whether a call that has returned may have done less than it would have. `descriptor` is the
 * link in /proc of its first argument, or NULL. */
bool call_fell_short(const struct system_call *call, pid_t tid, const char *descriptor);

/* The result that asks for that restart. The kernel does not export it. */
#define RESULT_RESTART_UNLESS_HANDLED (-514)
