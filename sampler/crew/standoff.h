/*
 * Decides when the one running thread may keep its CPU, and be interrupted from another.
 *
 * That pauses it for less than half as long, but tends to land in its next system call. So it is
 * done only after a run of shots that found it in its own code, and the first shot that finds
 * anything else ends it. At most that one shot is wrong, and the next run must be longer.
 */
#pragma once

#include "sampler/capture/capture.h"

/* A zeroed one has seen no shot. */
struct standoff {
    unsigned calm_shots; /* in a row */
    unsigned setbacks;   /* standoffs that ended early */
    int cpu;             /* the runner's, in the last of them */
};

/* `searched` is how many dormant threads the shot had to read. */
void standoff_note(struct standoff *standoff, const struct capture *captures, size_t searched);

/* The CPU to keep away from in the next shot, or -1. */
int standoff_cpu(const struct standoff *standoff);
