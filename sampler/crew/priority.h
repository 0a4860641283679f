/* Asks the scheduler to give the calling thread its CPU the moment that it wakes. */
#pragma once

#include "base/clock.h"
#include "base/sample.h"

#define SHORTEST_SLICE (100 * MICROSECOND)

/* Returns whether the kernel took notice. */
bool priority_set(enum priority priority);
/* For a thread of PRIORITY_SHORT_SLICE, which starts with the shortest. */
void priority_set_slice(int64_t slice_ns);

/* The best that this process may have. Leaves the calling thread as it was. */
enum priority priority_best(void);
