/*
 * A hidden view that keeps single samples, for a timeline. Past HISTORY_SAMPLES it keeps one shot
 * in every 2, 4, 8..., so that its memory is bounded however long the run.
 */
#pragma once

#include "aggregate/views/locks/holders.h"
#include "aggregate/views/view.h"

#define HISTORY_SAMPLES (1 << 20)

/* What threads were seen doing. Its sums are of every shot, kept or not. */
struct activity {
    uint32_t id;
    const struct stack *stack; /* or NULL */
    struct verdict verdict;
    uint64_t samples;
    double seconds;
    int64_t started_unix_ns; /* of the oldest process that did it, or 0 if that is unknown */
};

/* A thread of which some sample is kept. */
struct kept_thread {
    uint32_t id; /* set when the view finishes */
    uint32_t samples;
    const struct known_process *process;
    int32_t tid;
    char *name;
};

struct kept_sample {
    struct kept_thread *thread;
    uint32_t activity;
    int32_t cpu;    /* -1 if unknown, or if the thread was not running */
    int32_t holder; /* the thread, or else the process, that holds the lock; or 0 */
    uint8_t holder_status;
    bool queued;
};

struct kept_shot {
    uint64_t number, snapshot;
    int64_t unix_ns, weight_ns;
    uint32_t run;
    uint32_t first, count; /* of the history's samples */
};

struct history {
    struct table activities, threads;
    VECTOR(struct kept_shot) shots; /* in the order read, which need not be that of time */
    VECTOR(struct kept_sample) samples;
    int64_t first_ns;        /* of the earliest shot, kept or not */
    int64_t first_sample_ns; /* likewise, of those that the filters have not emptied */
    unsigned halvings;       /* one shot in 2 to this power is kept */
};
