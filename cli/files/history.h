/* The snapshots before this one, without which one that lasts a second could not show a hang. */
#pragma once

#include "aggregate/report/report.h"
#include "cli/options/options.h"

/* A report for report_options.history, which has read the recent recordings of each -o DIR/. */
MUST_CHECK struct error *history_create(const struct options *options, struct report **history);
