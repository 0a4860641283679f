/* Turns structs into JSON by their schema, without building a tree: this is on the sampling path.
 */
#pragma once

#include "aggregate/recording/schema.h"
#include "base/vector.h"

struct json_text {
    char *items;
    size_t count, capacity;
};

/* The ids that a recording gives to a run's definitions of one type. */
struct id_map {
    VECTOR(uint32_t) by_source; /* by the producer's id: ours plus 1, or 0 if it has none yet */
    VECTOR(uint32_t) unused;
    uint32_t count;
};

void encode_bytes(struct json_text *out, const char *bytes, size_t size);
void encode_raw(struct json_text *out, const char *json);
void encode_integer(struct json_text *out, int64_t number);

/*
 * Appends `,"key":value` for each field that is required or differs from `baseline`, which is all
 * zero if NULL. Numbers are brought within their bounds, so that what is written can be read.
 * All that the fields refer to must be in `ids`, which has one map for each type of definition.
 */
void encode_fields(struct json_text *out, const struct schema *schema, const void *object,
                   const void *baseline, const struct id_map *ids);
