/*
 * A page has no analysis of its own. The run is cut into parts, and each range from one cut to
 * another gets the very report that --from and --to give. A selection snaps to the nearest of
 * those.
 */
#pragma once

#include "aggregate/formats/html/results.h"
#include "aggregate/formats/html/timed_shots.h"

/* Writes "cuts" and "ranges" to `index`, and a line of JSON for each of those to `reports`. */
void ranges_write(const struct document *document, const struct timed_shots *timed,
                  struct id_table *ids, struct json_writer *index, FILE *reports);
