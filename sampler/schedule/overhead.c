#include "sampler/schedule/overhead.h"

#include "base/clock.h"

/* In the target's own CPU time: its switches, its way into the stop and out, and colder caches. */
#define PREEMPTION_COST (30 * MICROSECOND)
#define STOP_COST (30 * MICROSECOND)

void overhead_restart(struct overhead *overhead)
{
    overhead->own_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
}

int64_t overhead_of_shot(struct overhead *overhead, const struct shot_record *shot)
{
    int64_t before = overhead->own_ns;
    overhead_restart(overhead);
    int64_t taken_ns = overhead->own_ns - before + overhead->main_ns +
                       shot->workers * PREEMPTION_COST + (int64_t)shot->stops * STOP_COST;
    int64_t shared_ns = shot->saturated ? taken_ns / overhead->cpus : 0;
    return shared_ns > shot->shot.pause_ns ? shared_ns : shot->shot.pause_ns;
}
