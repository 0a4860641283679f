/* The part of the locks view that --count-locks fills: exact counts by lock and by site. */
#pragma once

#include "aggregate/views/view.h"

/* Adds nothing for runs without counts. */
void count_tables_add(const struct analysis *analysis, struct view_result *result);
