/* Recordings held in memory. */
#pragma once

#include "base/vector.h"
#include "tests/unit/support/generated_run.h"

struct recorded {
    char *items;
    size_t count, capacity;
};

/* Each appends, as cat would. */
void recorded_add_run(struct recorded *file, const struct run_plan *plan);
void recorded_add_bytes(struct recorded *file, const void *bytes, size_t size);
void recorded_add_text(struct recorded *file, const char *text);
/* Compresses the bytes into one gzip member. */
void recorded_add_member(struct recorded *file, const void *bytes, size_t size);

/* Reads the first `size` bytes through a descriptor, as the file x.stackshot. */
MUST_CHECK struct error *recorded_read(const struct recorded *file, size_t size, struct sink *sink);
