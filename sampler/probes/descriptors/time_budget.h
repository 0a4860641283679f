/* Bounds the CPU time of searches whose cost grows with the host, and not with the shot. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

struct time_budget {
    int64_t capacity_ns;  /* the most that can be spent at once */
    int64_t refill_ratio; /* one nanosecond is given back for each so many that pass */
    int64_t spent_ns, refilled_ns, began_ns;
};

/* Whether a search may start. If so, end it with time_budget_end. */
static inline bool time_budget_begin(struct time_budget *budget)
{
    int64_t now = clock_now(), refill = (now - budget->refilled_ns) / budget->refill_ratio;
    budget->spent_ns = budget->spent_ns > refill ? budget->spent_ns - refill : 0;
    budget->refilled_ns += refill * budget->refill_ratio;
    if (budget->spent_ns > budget->capacity_ns * 3 / 4)
        return false;
    budget->began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    return true;
}

/* Whether the search may go on. */
static inline bool time_budget_remains(const struct time_budget *budget)
{
    return budget->spent_ns + clock_read(CLOCK_THREAD_CPUTIME_ID) - budget->began_ns <
           budget->capacity_ns;
}

static inline void time_budget_end(struct time_budget *budget)
{
    budget->spent_ns += clock_read(CLOCK_THREAD_CPUTIME_ID) - budget->began_ns;
}
