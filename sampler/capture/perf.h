/* Stacks of running threads without ptrace: the kernel copies them on the thread's own CPU clock.
 */
#pragma once

#include "sampler/arch/arch.h"
#include "sampler/capture/copy.h"

/* NULL, with errno set, where that is not permitted. It takes one of the spare descriptors. */
struct perf_ring *perf_ring_create(pid_t tid, int64_t period_ns, atomic_long *spare_descriptors);
void perf_ring_destroy(struct perf_ring *ring);

enum perf_reading {
    PERF_NOTHING,
    PERF_USER,
    PERF_KERNEL,
    PERF_KERNEL_UNSEEN, /* it was in the kernel, where an ordinary user gets no registers */
};

/* Where the thread was at its clock's latest tick. The stack is copied to `scratch`. */
enum perf_reading perf_ring_read(struct perf_ring *ring, uint8_t *scratch,
                                 struct registers *registers, struct system_call *call,
                                 struct stack_copy *copy);
