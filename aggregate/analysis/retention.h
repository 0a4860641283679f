/*
 * Decides which stacks a report keeps to its end, for the views that list whole stacks. Past a
 * budget, a stack must recur to be kept, as base/quota.h says. A rare one is abridged: all above
 * its site becomes one frame, RARE_STACKS.
 */
#pragma once

#include "aggregate/analysis/catalog.h"
#include "aggregate/analysis/warnings.h"
#include "aggregate/rules/classifier.h"

#define RARE_STACKS "[rare stacks]"

/* A sample's stack as it is kept. What it points to lasts as long as the analysis. */
struct retained {
    const struct stack *stack; /* NULL if the sample has none */
    const struct site *site;   /* within that stack, or NULL */
};

/* Set `catalog` in a zeroed one. */
struct retention {
    struct catalog *catalog;
    VECTOR(struct stack_status) statuses; /* by the stack's id */
    struct hit_counter *counters;
    size_t whole_bytes, abridged_bytes;
    uint64_t samples, abridged_samples;
};

void retention_deinit(struct retention *retention);

/* Once for each sample, with the catalog's stack and its site. `always` overrides the budget. */
struct retained retention_add(struct retention *retention, const struct stack *stack,
                              const struct site *site, bool always);

void retention_warn(const struct retention *retention, struct warnings *warnings);
