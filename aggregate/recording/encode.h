/* Turns structs into JSON by their schema. */
#pragma once

#include "aggregate/json/writer.h"
#include "aggregate/recording/schema.h"
#include "base/vector.h"

/* The ids that a recording gives to a run's definitions of one type. */
struct id_map {
    VECTOR(uint32_t) by_source; /* by the producer's id: ours plus 1, or 0 if it has none yet */
    VECTOR(uint32_t) unused;
    uint32_t count;
};

/*
 * Adds to the open object each field that is required or differs from `baseline`, which is all
 * zero if NULL. Numbers are brought within their bounds, so that what is written can be read.
 * All that the fields refer to must be in `ids`, which has one map for each type of definition.
 */
void encode_fields(struct json_writer *out, const struct schema *schema, const void *object,
                   const void *baseline, const struct id_map *ids);
