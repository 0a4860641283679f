/*
 * A report on the last few seconds of a run. A report cannot forget, so a few gather side by side,
 * each begun later than the one before, and the oldest is dropped when another begins.
 */
#pragma once

#include "aggregate/report/report.h"

struct recent;

/* What `options` points to must outlive it. Its reports gather the views that `format` needs. */
MUST_CHECK struct error *recent_create(const struct report_options *options,
                                       const struct format *format, int64_t window_ns,
                                       struct recent **recent);
void recent_destroy(struct recent *recent);

/* Takes one run. */
MUST_CHECK struct error *recent_accept(struct recent *recent, const struct event *event);
/* Valid until the next call of any of these. */
struct report *recent_report(const struct recent *recent);
/* While frozen, the report stays as it is. */
void recent_freeze(struct recent *recent, bool frozen);
