/* Makes the shared memory that holds the table of base/lock_table.h. */
#pragma once

#include "base/error.h"
#include "base/lock_table.h"

struct lock_segment {
    const struct lock_table *table;
    int id;
    uint64_t token;
    int64_t created_ns; /* by the monotonic clock */
};

/* It has no name and no descriptor, and is gone once the last process that attached it has ended.
 */
MUST_CHECK struct error *lock_segment_init(struct lock_segment *segment);
/* Takes a zeroed one too. */
void lock_segment_deinit(struct lock_segment *segment);
