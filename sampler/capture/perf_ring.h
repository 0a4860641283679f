/* Stacks of running threads without ptrace: perf copies them on the thread's own CPU clock. */
#pragma once

#include "sampler/messages/raw_sample.h"

/* NULL, with errno set, where that is not permitted. It takes one of the spare descriptors. */
struct perf_ring *perf_ring_create(pid_t tid, int64_t period_ns);
void perf_ring_destroy(struct perf_ring *ring);

/* Gives a draft without a stack the registers and the stack of the clock's latest tick. */
enum perf_reading perf_ring_read(struct perf_ring *ring, struct raw_sample *draft);
