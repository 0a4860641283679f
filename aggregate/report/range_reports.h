/*
 * Reports on ranges of a report's time. Its events are kept as a recording in memory, which is read
 * back into new reports with other --from and --to: the very path that the command line takes.
 */
#pragma once

#include "aggregate/formats/format.h"

struct report_options;
struct range_reports;

/* Keeps the pointers in `options`. */
struct range_reports *range_reports_create(const struct report_options *options);
void range_reports_destroy(struct range_reports *ranges);

/* Takes every event, filtered or not. */
void range_reports_add(struct range_reports *ranges, const struct event *event);
/* NULL within a run, for dumps, and past the limits on size and cost. */
const struct range_source *range_reports_source(struct range_reports *ranges,
                                                const struct analysis *analysis);
