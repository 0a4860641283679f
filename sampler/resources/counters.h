/*
 * Counts hardware events in a process's busy threads, with perf_event_open. A counter makes each
 * switch of its thread dearer, and a processor has few, so this is done only when asked for, and
 * never to a process that has counters of its own.
 */
#pragma once

#include "base/resources.h"
#include "sampler/proc/files.h"

#define MOST_COUNTED_THREADS 64 /* in all: each takes four descriptors */

/* As in struct perf_event_attr. */
struct perf_event_name {
    uint32_t type;
    uint64_t config;
};

extern const struct perf_event_name hardware_events[COUNTER_KINDS];

struct counted_thread {
    pid_t tid;
    int fds[COUNTER_KINDS]; /* one group, led by the first; -1 for an event that is not offered */
    struct counters totals;
};

/* A zeroed one counts nothing yet. */
struct counter_set {
    enum counters_state state;
    VECTOR(struct counted_thread) threads;
};

/* `room` is how many more threads may be counted, in this set and all others. */
void counter_set_deinit(struct counter_set *set, unsigned *room);
/* Gives what was counted since the last call, and begins to count `threads` that now run. */
struct counters counter_set_read(struct counter_set *set, const struct perf_event_name *events,
                                 pid_t pid, const pid_list *threads, unsigned *room);
