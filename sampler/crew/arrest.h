/* Interrupts a batch of threads, copies each when it stops, and lets them go. */
#pragma once

#include "sampler/capture/capture.h"
#include "sampler/crew/hold.h"

/* One lookout's batch. It can be used again after arrest_finish. */
struct arrest {
    struct tracer tracer;
    VECTOR(struct suspect) suspects;
    VECTOR(struct stop) held;
    size_t awaited;     /* interrupted, and not stopped yet */
    int64_t waiting_ns; /* since when */
    int64_t excused_ns; /* of the waiting, when a thread was busy or queued for its own reasons */
};

MUST_CHECK struct error *arrest_init(struct arrest *arrest);
void arrest_deinit(struct arrest *arrest);

/*
 * Takes over a capture from capture_keep, which stands as it is if the thread does not stop.
 * Where threads are `crowded` on the CPUs, the length of their waits shows which were only woken.
 */
void arrest_interrupt(struct arrest *arrest, struct capture *draft, bool crowded);

/* Each wait takes the kernel through every tracee, so a larger batch would be held for too long. */
bool arrest_is_full(const struct arrest *arrest);

/*
 * Waits for the stops and copies. Those that have stopped stay held, so that the rest get the CPU,
 * until none has stopped for `patience_ns`.
 */
void arrest_collect(struct arrest *arrest, int64_t patience_ns, uint8_t *scratch);

/* Releases everyone. If `tracer.entangled` is set then, the calling thread must exit. */
void arrest_finish(struct arrest *arrest, int64_t frozen_since_ns, struct haul *haul);
