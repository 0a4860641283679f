/* Bounds the CPU time of searches whose cost grows with the host, and not with the shot. */
#pragma once

#include "base/clock.h"
#include "sampler/target/target.h"

#include <stdbool.h>
#include <sys/types.h>

struct allowance {
    int64_t most_ns; /* what it starts with, and can save up to */
    int64_t thrift;  /* it earns a nanosecond in this many */
    int64_t owed_ns, earned_until_ns, began_ns;
};

/* Whether a search may start. If so, end it with allowance_end. */
static inline bool allowance_begin(struct allowance *allowance)
{
    int64_t now = clock_now(), earned = (now - allowance->earned_until_ns) / allowance->thrift;
    allowance->owed_ns = allowance->owed_ns > earned ? allowance->owed_ns - earned : 0;
    allowance->earned_until_ns += earned * allowance->thrift;
    if (allowance->owed_ns > allowance->most_ns * 3 / 4)
        return false;
    allowance->began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    return true;
}

/* Whether the search may go on. */
static inline bool allowance_lasts(const struct allowance *allowance)
{
    return allowance->owed_ns + clock_read(CLOCK_THREAD_CPUTIME_ID) - allowance->began_ns <
           allowance->most_ns;
}

static inline void allowance_end(struct allowance *allowance)
{
    allowance->owed_ns += clock_read(CLOCK_THREAD_CPUTIME_ID) - allowance->began_ns;
}

/* Who asks, through which of its threads, and when. No search is made twice in a batch. */
struct inquiry {
    struct target_reader target;
    unsigned batch; /* counts from 1 */
    struct allowance *allowance;
};
