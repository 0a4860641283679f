/*
 * Times holds. Reading the clock twice costs more than the rest of counting, so at a busy place
 * only a random few of the short holds are timed, and stand for the others. The kernel's coarse
 * clock costs little and is read for all, so that no long hold is missed.
 */
#pragma once

#include "preload/locks/set.h"

#include <time.h>

#pragma GCC visibility push(hidden)

/* One hold that was preempted must not stand for many. The coarse sums catch what this leaves out.
 */
#define LONGEST_TYPICAL_NS 100000

struct clocks {
    int (*read)(clockid_t clock, struct timespec *now);
    int64_t long_ns; /* by the coarse clock, only a hold of over a tick takes this long */
    int64_t cost_ns; /* of reading the fine one */
};

extern struct clocks clocks;

/* Looks nothing up: until timer_speed_up, the clocks are read by a system call. */
void timer_init(void);
void timer_speed_up(void);

ALWAYS_INLINE int64_t timer_read(clockid_t clock)
{
    struct timespec now;
    return clocks.read(clock, &now) ? 0 : now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

ALWAYS_INLINE int64_t timer_now(void)
{
    return timer_read(CLOCK_MONOTONIC);
}

ALWAYS_INLINE void timer_start(struct table_timer *timer, uint32_t weight)
{
    timer->weight = weight;
    timer->coarse_ns = timer_read(CLOCK_MONOTONIC_COARSE);
    if (weight)
        timer->start_ns = timer_now();
}

/* By its members: one wide load of what narrow stores have just written would stall. */
ALWAYS_INLINE void timer_copy(struct table_timer *to, const struct table_timer *from)
{
    to->coarse_ns = LOAD(from->coarse_ns);
    to->start_ns = LOAD(from->start_ns);
    to->weight = LOAD(from->weight);
}

struct lap {
    int64_t ns;          /* its own length, if `weight` is not 0 */
    int64_t weighted_ns; /* with that of the holds it stands for */
    int64_t coarse_ns;   /* `ns`, or else the ticks that fell within it: right on average */
    uint32_t weight;
};

ALWAYS_INLINE struct lap timer_stop(const struct table_timer *timer)
{
    int64_t ns = timer->weight ? timer_now() - timer->start_ns - clocks.cost_ns : 0;
    int64_t coarse_ns = timer_read(CLOCK_MONOTONIC_COARSE) - timer->coarse_ns;
    if (__builtin_expect(!timer->weight && coarse_ns <= 0, 1))
        return (struct lap){0};
    ns = ns > 0 ? ns : 0;
    int64_t best_ns = timer->weight ? ns : coarse_ns;
    if (coarse_ns >= clocks.long_ns)
        return (struct lap){best_ns, best_ns, best_ns, 1};
    int64_t typical_ns = ns < LONGEST_TYPICAL_NS ? ns : LONGEST_TYPICAL_NS;
    return (struct lap){ns, ns + typical_ns * (timer->weight - 1), best_ns, timer->weight};
}

#pragma GCC visibility pop
