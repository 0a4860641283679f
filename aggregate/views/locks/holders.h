/*
 * Who holds the lock that a sample waits for, in the same shot. Any view can keep one of these:
 * pass it every event and every shot, then ask about that shot's samples.
 */
#pragma once

#include "aggregate/analysis/observation.h"
#include "base/sink.h"

enum holder_status {
    HOLDER_UNKNOWN,
    HOLDER_NOBODY,  /* it has been released, and the waiter has yet to take it */
    HOLDER_READERS, /* of an rwlock, which does not say who they are */
    HOLDER_THREAD,  /* of this shot */
    HOLDER_PROCESS, /* is known, but not what it was doing */
    HOLDER_EXITED,  /* without releasing it */
};

struct holder {
    enum holder_status status;
    int32_t tid, pid; /* or 0 */
    const char *name; /* of the process, if that is not the waiter's; lasts for the run */
    const struct observation *seen; /* of HOLDER_THREAD, even if a filter left it out */
    bool torn;                      /* the lock changed hands within the shot */
};

/* A zeroed one is ready. */
struct holders {
    struct table readings; /* struct reading, by the process's slot and the address */
    const struct observed_shot *shot;
    VECTOR(struct waiter) waiters;  /* by thread slot */
    struct table slots;             /* by tid */
    VECTOR(uint32_t) thread_counts; /* by process slot */
    bool indexed;                   /* the last two are this shot's */
};

void holders_deinit(struct holders *holders);
void holders_event(struct holders *holders, const struct event *event);
void holders_shot(struct holders *holders, const struct observed_shot *shot);

/* Whether the sample waits at a lock's address, and is not waking those that do. */
bool sample_awaits_lock(const struct sample *sample);

struct holder holders_find(struct holders *holders, const struct sample *waiter);
/* For how long the shots have seen this wait without the thread running in between. */
int64_t holders_waited_ns(const struct holders *holders, const struct sample *waiter);
