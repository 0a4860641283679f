/*
 * The facts that --count-locks yields. They come once, just before the run ends, and cover the time
 * since the launch. Their stacks hold only the few frames up to the first function that is too
 * large to be a wrapper.
 */
#pragma once

#include "base/sample.h"

enum counted_kind {
    COUNTED_MUTEX,
    COUNTED_RWLOCK,
    COUNTED_SPINLOCK,
    COUNTED_CONDITION,
    COUNTED_KINDS,
};

/* One lock, or a group: all those made at one place that there was no room to tell apart. */
struct counted_lock {
    uint32_t id;
    enum counted_kind kind;
    bool group;
    int32_t pid;           /* as the process sees it; 0 for a group, and in shared memory */
    struct lock_home home; /* its id means nothing. These three are as in struct lock_use */
    uint64_t address, offset;
    const struct stack *made; /* where it was initialized, or else first used; may be NULL */
    bool initialized;         /* by a call, so that a new lock in the same memory is told apart */
    int64_t period_ns;        /* the time that was counted */
};

/* Of a condition variable, the waits are those on it, and only the last group besides applies. */
struct lock_figures {
    uint64_t acquisitions;   /* by calls that take the lock */
    uint64_t contended;      /* of those, the ones that found it taken */
    uint64_t nested;         /* of those, the ones by a thread that held it already */
    uint64_t reacquisitions; /* at the end of a wait on a condition variable */
    uint64_t failed_tries;
    uint64_t owner_changes;
    uint64_t timed_holds;     /* of those that have ended */
    uint64_t estimated_holds; /* about how many others those stand for in the times below */
    int64_t hold_ns, longest_hold_ns;
    int64_t busy_ns; /* for readers: from the first one in to the last one out, who books it */

    uint64_t waits, timeouts; /* those that have ended; and of those, the ones that gave up */
    int64_t wait_ns, longest_wait_ns;

    uint64_t signals, broadcasts;
    uint64_t unheard; /* of both, those that found no waiter left to wake */
};

/* What one stack did to one lock. */
struct lock_count {
    const struct counted_lock *lock;
    const struct stack *stack; /* may be NULL */
    bool reading;
    struct lock_figures figures;
};

enum misuse_kind {
    MISUSE_NOT_OWNER, /* `lock` was taken at stacks[0], and another thread unlocked it at [1] */
    MISUSE_NOT_HELD,  /* `lock` was free, and was unlocked at stacks[1] */
    /* `lock` was taken at stacks[0] and then `other` at [1]; and `other` at [2], `lock` at [3] */
    MISUSE_ORDER,
    MISUSE_KINDS,
};

/* The first case that was seen with these stacks. Any of them may be NULL. */
struct lock_misuse {
    enum misuse_kind kind;
    const struct counted_lock *lock, *other;
    const struct stack *stacks[4];
    int32_t tids[2]; /* of the first stack and of the last, as the process sees them; or 0 */
    uint64_t times;  /* of a wrong unlock */
};
