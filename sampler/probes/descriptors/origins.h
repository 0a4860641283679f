/* Reads the table of base/origin_table.h from outside, and walks the stacks that it holds. */
#pragma once

#include "base/origin_table.h"
#include "sampler/probes/descriptors/query.h"
#include "sampler/unwind/unwind.h"

/* What is known of one program's table. Zeroed at first. */
struct origin_source {
    uint64_t header; /* its address */
    int64_t next_search_ns;
};

/* Of one descriptor. Zeroed at first; the owner frees `locations`. */
struct origin {
    enum origin_gap gap;
    struct origin_stamp stamp;
    struct location *locations; /* the call that made it comes first */
    uint32_t depth;
    enum stack_end end;
};

/* Brings `origin` up to date for what descriptor `number` now is. Returns whether it changed. */
bool origin_update(struct origin *origin, struct origin_source *source, const struct query *query,
                   int number, struct unwinder *unwinder, struct space *space);
