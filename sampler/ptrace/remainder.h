/*
 * The remainder of a call that a stop has cut short, as a series of further calls.
 *
 * Under a seccomp filter each step has the number of the program's own call, which is allowed. A
 * call that was short by nature either has no remainder, or has one whose first step fails.
 */
#pragma once

#include "sampler/calls/buffers.h"
#include "sampler/calls/descriptor.h"

#include <poll.h>
#include <sys/socket.h>

enum remainder_kind {
    REMAINDER_NONE,
    REMAINDER_IMPOSSIBLE, /* it may have been cut, and another call could do harm */
    REMAINDER_WHOLE,      /* it has done nothing that lasts, and is made again */
    REMAINDER_TRANSFER,
    REMAINDER_EVENTS,    /* of io_getevents */
    REMAINDER_RING_WAIT, /* of an io_uring_enter that has submitted */
};

enum step_kind {
    STEP_CALL,
    STEP_POLL,            /* waits for a TCP socket, and leaves its error there */
    STEP_PEEK,            /* waits for a unix socket, and leaves any descriptors there */
    STEP_PART_OF_MESSAGE, /* ends the last message that sendmmsg has begun */
};

/* What a step points to. It lies beneath the red zone, where the frame of any signal would go. */
union scratch {
    struct {
        struct iovec element;
        struct mmsghdr message;
    };
    struct {
        struct pollfd socket;
        struct timespec timeout;
    };
};

struct remainder {
    enum remainder_kind kind;
    pid_t tid;
    struct system_call call; /* the program's; its result is the one to return if it ends now */
    uint64_t wanted;         /* the result with which it is complete */
    uint64_t blocked_and_pending; /* the thread's signals */

    uint64_t scratch; /* its address */
    union scratch overwritten;
    bool has_overwritten;

    struct target_file file;
    enum stream_protocol protocol;
    int64_t timeout_ns;  /* of a socket; -1 if unknown, or if the file does not block */
    enum step_kind wait; /* STEP_POLL or STEP_PEEK if each STEP_CALL must follow one */
    uint64_t ready;      /* what that wait has found may be moved; 0 before it */

    enum step_kind step;
    uint64_t asked;      /* what the step returns if nothing cuts it */
    unsigned fruitless;  /* steps in a row that failed with EINTR, though no signal was pending */
    int spurious_signal; /* raised by the last step, where the whole call would have raised none */
};

/* For a thread that has stopped on its way out of `call`, with this stack pointer. */
enum remainder_kind remainder_init(struct remainder *remainder, pid_t pid, pid_t tid,
                                   const struct system_call *call, uint64_t sp);
/* Puts back what the steps have overwritten. The thread must still be stopped. */
void remainder_deinit(struct remainder *remainder);

/* Gives the next step, or returns false if there can be none. */
bool remainder_next(struct remainder *remainder, struct system_call *step);
/* Takes that step's result. Returns whether another should follow. */
bool remainder_advance(struct remainder *remainder, int64_t result);
