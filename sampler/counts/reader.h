/*
 * Turns a lock table into events. The table is untrusted and may still be changing, so each item is
 * copied before it is checked.
 */
#pragma once

#include "base/sink.h"
#include "sampler/counts/code.h"

/* Keep it until the run has ended: the events point into it. Set `code` in a zeroed one. */
struct lock_reader {
    struct counted_code code;
    VECTOR(struct counted_lock *) locks; /* by their ids in the table */
    uint32_t lock_count;
    struct table strings;
};

void lock_reader_deinit(struct lock_reader *reader);

/* Sends the counts, the misuses, and warnings of what is missing. Call it once. */
MUST_CHECK struct error *lock_reader_send(struct lock_reader *reader, int64_t period_ns,
                                          struct sink *sink);
