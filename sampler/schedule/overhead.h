/*
 * What a shot costs the target, for --max-overhead.
 *
 * While a CPU is idle, the target loses only the time for which its threads are paused. Once none
 * is, it loses its part of all that stackshot does, and of what each preemption costs it
 * afterwards.
 */
#pragma once

#include "sampler/messages/records.h"

#include <stdatomic.h>

struct overhead {
    unsigned cpus;
    _Atomic int64_t main_ns; /* CPU time that the main process has lately taken for a shot */
    int64_t own_ns;          /* the capture process's, as of the last shot */
};

/* The next shot does not pay for what has been done so far. */
void overhead_restart(struct overhead *overhead);
/* As a time for which the whole target would have stood still. */
int64_t overhead_of_shot(struct overhead *overhead, const struct shot_record *shot);
