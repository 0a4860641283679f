/*
 * Decides when the one running thread may keep its CPU, and be interrupted from another.
 *
 * That pauses it for less than half as long, but tends to land in its next system call. So it is
 * done only after a series of shots that found it in its own code, and the first shot that finds
 * anything else ends it. At most that one shot is wrong, and the next series must be longer.
 */
#pragma once

#include "sampler/messages/raw_sample.h"

/* A zeroed one has seen no shot. */
struct remote_interrupt {
    unsigned computing_shots; /* in a row, that found one thread running, in its own code */
    unsigned failures;        /* series of remote interrupts that ended early */
    int cpu;                  /* that thread's, in the last of them */

    unsigned running;  /* in the shot that is being noted */
    int computing_cpu; /* of the last of those, or -1 if it was in the kernel */
};

/* For each sample of a shot, and then for the shot, which had to read `searched` dormant threads.
 */
void remote_interrupt_note_sample(struct remote_interrupt *remote, const struct raw_sample *raw);
void remote_interrupt_note_shot(struct remote_interrupt *remote, size_t searched);

/* The CPU to keep away from in the next shot, or -1. */
int remote_interrupt_cpu(const struct remote_interrupt *remote);
