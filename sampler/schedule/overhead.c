#include "sampler/schedule/overhead.h"

#include "base/clock.h"

/* In the target's own CPU time: its switches, its way into the stop and out, and colder caches. */
#define PREEMPTION_COST (30 * MICROSECOND)
#define STOP_COST (30 * MICROSECOND)

/* Beyond this it is work that fewer shots would not lessen, such as reading DWARF. */
#define MOST_MAIN_PER_WORKERS 4

int64_t overhead_of_shot(const struct shot_record *shot, int64_t main_ns, unsigned cpus)
{
    int64_t most_main_ns = MOST_MAIN_PER_WORKERS * shot->workers_ns;
    int64_t taken_ns = shot->workers_ns + (main_ns < most_main_ns ? main_ns : most_main_ns) +
                       shot->workers * PREEMPTION_COST + (int64_t)shot->stops * STOP_COST;
    int64_t shared_ns = shot->saturated ? taken_ns / cpus : 0;
    return shared_ns > shot->shot.pause_ns ? shared_ns : shot->shot.pause_ns;
}
