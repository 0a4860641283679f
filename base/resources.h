/*
 * What a process has and may have of CPUs, memory and I/O, as read once in a while. Its strings
 * last until the run ends. Totals only grow, so any two readings, even of two runs, give a rate.
 */
#pragma once

#include "base/sample.h"

enum resources_flag {
    RESOURCES_MEMORY = 1 << 0, /* `memory` could be read */
    RESOURCES_IO = 1 << 1,     /* `io` could */
    RESOURCES_NEW = 1 << 2,    /* the program began within the run, with totals of 0 */
    RESOURCES_FROZEN = 1 << 3, /* by its cgroup, as a suspended job is */
};

/* In bytes. */
struct memory_use {
    uint64_t resident, peak, swap;
};

enum io_kind {
    IO_READ, /* by read and its like, from files, pipes and terminals; not by recv */
    IO_WRITTEN,
    IO_DISK_READ, /* what went past the page cache */
    IO_DISK_WRITTEN,
    IO_KINDS,
};

/* Of the cgroup, the process's own or one above, whose quota has throttled the most. */
struct cpu_quota {
    const char *cgroup; /* NULL if none has a quota */
    int64_t quota_ns, period_ns;
    uint64_t periods, throttled_periods; /* totals; a period counts only if something ran */
    int64_t throttled_ns;                /* a total, summed over CPUs */
};

/* Of the cgroup with the lowest limit. */
struct memory_limit {
    const char *cgroup;   /* NULL if none has a limit */
    uint64_t bytes, used; /* the page cache counts as used */
    uint64_t hits;        /* a total: how often the limit made the kernel reclaim */
};

/* The processes below this one that are not sampled. */
struct descendants {
    uint32_t count;
    int64_t cpu_ns;      /* a total, with those that have been waited for */
    const char *busiest; /* a name */
};

enum counter {
    COUNTER_CYCLES,
    COUNTER_INSTRUCTIONS,
    COUNTER_CACHE_MISSES,
    COUNTER_BRANCH_MISSES,
    COUNTER_KINDS,
};

enum counters_state {
    COUNTERS_NOT_ASKED,
    COUNTERS_COUNTING,
    COUNTERS_UNSUPPORTED,
    COUNTERS_DENIED,
    COUNTERS_IN_USE, /* by the process itself */
    COUNTERS_PAST_LIMIT,
};

/* Hardware events in user code since the previous reading: unlike the rest, no totals. */
struct counters {
    enum counters_state state;
    unsigned offered;   /* a bit for each enum counter that the processor has */
    int64_t counted_ns; /* the CPU time that the counts cover */
    uint64_t counts[COUNTER_KINDS];
};

struct resources {
    const struct process *process;
    int64_t time_ns;      /* since the run began */
    unsigned flags;       /* enum resources_flag */
    const char *cpus;     /* on which any of its threads may run, as in "0-3,8" */
    const char *settings; /* the numbers of threads that it was started with: "OMP_NUM_THREADS=4" */
    struct memory_use memory;
    uint64_t io[IO_KINDS];  /* totals, in bytes, with those of the children that it waited for */
    uint64_t reaped_faults; /* their page faults: this grows whenever it has waited for one */
    struct cpu_quota quota;
    struct memory_limit limit;
    struct descendants descendants;
    struct counters counters;
    uint32_t lost_ranks; /* of those that its launcher started on this host, how many have ended */
};
