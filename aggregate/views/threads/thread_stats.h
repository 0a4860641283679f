/* Each thread's sums, and those of its pool, in bounded memory however many come and go. */
#pragma once

#include "aggregate/views/view.h"

/* Of the threads that are no longer sampled, at least this many of the busiest are kept. */
#define MOST_THREADS_KEPT 2000

/* The kernel's counters. Times are in seconds. */
struct kernel_counters {
    double wall, cpu, user, system, queued;
    uint64_t voluntary_switches, involuntary_switches, migrations, minor_faults, major_faults;
};

/* What a thread and a pool both have. */
struct thread_sums {
    char *name;
    const char *entry; /* the function that it began in, or NULL */
    struct scope scope;
    struct share categories[CATEGORY_COUNT];
    struct kernel_counters counters;
    int32_t tid; /* 0 for a pool */
};

/* The sums of one struct thread_pool. */
struct pool {
    struct thread_sums sums;
    const char *program;
    uint64_t threads;
};

struct counted_thread {
    struct thread_sums sums;
    const struct known_process *process;
    int32_t pid; /* which `process` lacks if it is a group */
    struct pool *pool;
    uint32_t renames;
    bool present; /* it has a slot in the current run */
};

/* A zeroed one is empty. */
struct thread_stats {
    VECTOR(struct counted_thread *) threads;
    VECTOR(struct counted_thread *) slots;
    struct table by_tid; /* those not known to have ended, which a later run may see again */
    struct table pools;
    size_t present;
    uint64_t seen, dropped;
};

void thread_stats_add_shot(struct thread_stats *stats, const struct observed_shot *shot);
void thread_stats_accept(struct thread_stats *stats, const struct event *event);
void thread_stats_deinit(struct thread_stats *stats);

/* For sorting pointers to threads or pools: the most active time first. */
int thread_sums_compare(const void *left, const void *right);
