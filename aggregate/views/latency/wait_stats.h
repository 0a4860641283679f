/*
 * Sums each pool's waits by site, and tells those that threads leave again from the one that a
 * thread never woke from. A shot cannot: two samples in one recv look alike. The kernel's count of
 * context switches can.
 */
#pragma once

#include "aggregate/views/calls/wait_object.h"
#include "aggregate/views/locks/holders.h"
#include "aggregate/views/place_votes.h"

/* Times are thread time, in seconds. */
struct wait {
    struct pool_waits *pool;
    enum purpose purpose;
    enum category category;
    const char *kind;
    struct place place;
    const char *coroutine; /* that made the call, or NULL */
    struct wait_object object;
    bool own;               /* the site is in the program's own code */
    bool brief_connections; /* some were closed before they could be described */
    bool timed;             /* it was seen to have a timeout */
    bool several;           /* threads were seen in it, and not only the first */
    uint64_t first_serial;
    double seconds;
    double dormant_s; /* the part of that from which the thread never woke */
    double paced_s;   /* of a sleep: the work and polling of the threads that take it */

    /* The shots in which some of the pool waited here, by how many of it were elsewhere. */
    uint64_t shot;
    uint32_t waiters;
    uint64_t shots, steady_shots; /* those with as many elsewhere as in the one before */
    uint32_t elsewhere;

    /* Of a lock: what its holder was itself waiting in, by Boyer and Moore's majority vote. */
    const struct wait *holder_wait;
    double holder_lead_s, holder_wait_s;
    double holder_seen_s; /* the part of `seconds` in which the holder was sampled */

    double ended_dormant_s; /* in the runs that are over */
};

struct pool_waits {
    const struct thread_pool *pool;
    double seconds, dormant_s;
    double present_s;      /* the time of the shots that had any of it */
    double working_s;      /* computing, or in a call that does not wait */
    double cpu_s;          /* this and the next two by the kernel's count */
    double counted_work_s; /* without what waking costs, or a program's start */
    uint64_t wakes;
    bool has_main; /* a process's first thread is in it */
    bool has_others;
    struct place_votes work;
    uint64_t shot;
    uint32_t present;
};

/* A zeroed one is empty. */
struct wait_stats {
    struct table waits;           /* of struct wait */
    struct table pools;           /* of struct pool_waits */
    VECTOR(struct wait *) ranked; /* by waking time; set by wait_stats_finish */
    double waking_s;              /* likewise: all thread time but the dormant */

    struct holders holders;
    VECTOR(struct waiting_thread) threads; /* by slot */
    VECTOR(struct stint) ended;            /* long ones, of threads that have ended */
    VECTOR(struct wait *) in_shot;
    double run_s;
};

void wait_stats_deinit(struct wait_stats *stats);
void wait_stats_shot(struct wait_stats *stats, const struct observed_shot *shot);
void wait_stats_event(struct wait_stats *stats, const struct event *event);
/* Sets each `dormant_s`. More shots may follow. */
void wait_stats_finish(struct wait_stats *stats);

static inline double wait_waking_s(const struct wait *wait)
{
    return wait->seconds - wait->dormant_s > 1e-9 ? wait->seconds - wait->dormant_s : 0;
}

/* A spin, but not one for other ranks, a GPU or a barrier. */
static inline bool wait_is_poll(const struct wait *wait)
{
    return wait->purpose == PURPOSE_SPIN && !category_awaited(wait->category, wait->kind);
}

static inline double pool_waking_s(const struct pool_waits *pool)
{
    return pool->seconds - pool->dormant_s > 1e-9 ? pool->seconds - pool->dormant_s : 0;
}

/* The wait's share of the time of those of its pool's threads that wake. */
double wait_share_of_pool(const struct wait *wait);
/* What the lock's holder waited in for most of the time, or NULL. */
const struct wait *wait_of_holder(const struct wait *wait);
