/* Asks the scheduler to give the calling thread its CPU the moment that it wakes. */
#pragma once

#include "base/clock.h"
#include "base/sample.h"

#define SHORTEST_SLICE (100 * MICROSECOND)

struct worker_priority {
    enum priority priority;
    int64_t slice_ns; /* of PRIORITY_SHORT_SLICE */
    bool lowered;
};

void worker_priority_init(struct worker_priority *own, enum priority priority);
/* A realtime worker that has much to do would otherwise keep its CPU for as long as it takes. */
void worker_priority_lower(struct worker_priority *own);
/* After each shot. `slice_ns` would have suited that one. */
void worker_priority_restore(struct worker_priority *own, int64_t slice_ns);

/* The best that this process may have. Leaves the calling thread as it was. */
enum priority priority_best(void);
