/* Facts about each system call: its name, its arguments, and what an interrupt does to it. */
#pragma once

#include "sampler/arch/arch.h"

#include <sys/types.h>

enum call_trait {
    CALL_ON_DESCRIPTOR = 1 << 0, /* its first argument is one */
    /* Interrupted while it waits, it goes on as if nothing had happened, and keeps its deadline. */
    CALL_RESUMES = 1 << 1,
    CALL_RESUMES_ON_PIPE = 1 << 2,
    /* A wait that can fail with EINTR though no handler ran, and has then done nothing. */
    CALL_REPEATABLE = 1 << 3,
    CALL_FORKS = 1 << 4,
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
    unsigned traits;    /* enum call_trait */
    unsigned char kept; /* a bit for each argument that is worth recording */
    unsigned char timeout_at;
    enum timeout_form timeout;
};

/* Never NULL. */
const struct call_nature *call_nature(long number);
/* NULL if the headers that stackshot was built with do not know it. */
const char *call_name(long number);

/* Results by which a call asks the kernel to issue it again. The kernel does not export them. */
#define RESULT_RESTART (-512)                /* ERESTARTSYS */
#define RESULT_RESTART_UNLESS_HANDLED (-514) /* ERESTARTNOHAND */
#define RESULT_RESUME (-516)                 /* through restart_syscall */

/* Whether the result is one of those, or EINTR. */
bool call_was_interrupted(int64_t result);
