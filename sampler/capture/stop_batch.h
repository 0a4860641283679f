/* Interrupts a batch of threads, copies each when it stops, and lets them go. */
#pragma once

#include "sampler/capture/thread.h"

/* Since when a worker has had its CPU: see struct stop_evidence. */
struct cpu_tenure {
    int64_t taken_ns, woke_ns;
};

/* One worker's. It can be used again after stop_batch_finish. */
struct stop_batch {
    struct tracer *tracer;
    VECTOR(struct batch_member) members;
    size_t awaited;     /* interrupted, and not stopped yet */
    int64_t began_ns;   /* with its first interrupt */
    int64_t waiting_ns; /* when it began to wait for the stops */
    int64_t excused_ns; /* of the waiting, when a thread was busy or queued for its own reasons */
};

/* Leaves the tracer alone. */
void stop_batch_deinit(struct stop_batch *batch);

/*
 * Takes over the sample, which stands as it is if the thread does not stop. Where threads are
 * `crowded` on the CPUs, the length of their waits shows which were only woken.
 */
void stop_batch_add(struct stop_batch *batch, struct open_sample sample, unsigned roles,
                    bool crowded);

/* Whether its first threads would be held for too long if it took any more. */
bool stop_batch_is_full(const struct stop_batch *batch);

/*
 * Waits for the stops and copies. Those that have stopped stay held, so that the rest get the CPU,
 * until none has stopped for `patience_ns`.
 */
void stop_batch_collect(struct stop_batch *batch, int64_t patience_ns, struct raw_sample *draft);

/* Releases everyone, and moves the samples to `samples`. */
void stop_batch_finish(struct stop_batch *batch, struct cpu_tenure tenure,
                       open_sample_list *samples);
