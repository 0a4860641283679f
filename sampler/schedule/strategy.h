/* All that differs between the modes of --stop. */
#pragma once

#include "sampler/capture/thread.h"

/* What a thread needs once it has been read from outside. */
enum next_step {
    NEXT_NOTHING,
    NEXT_INTERRUPT,
    NEXT_PERF,
};

struct strategy {
    /* Workers take the target's CPUs at the instant. Otherwise one works from a free CPU. */
    bool takes_cpus;
    bool interrupts_remotely; /* a lone running thread, where remote_interrupt.h allows */
    bool corrects_late_reads; /* by the switch log, where workers have no priority */
    bool reads_every_thread;  /* in every shot, and not just those that have run */
    bool holds_together;      /* nobody is let go until all have been copied */
    /* `draft` is from read_thread, with this result. It may add to it. */
    enum next_step (*choose)(struct sampled_thread *thread, enum read_result result,
                             struct raw_sample *draft);
};

const struct strategy *strategy_for(enum stop_mode stop);
