/* Waits that may or may not be for a lock: their size, and the rule that would make them so. */
#pragma once

#include "aggregate/analysis/tally.h"
#include "aggregate/views/view.h"

/* `waits` starts zeroed, and takes every shot. */
void unclassified_shot(struct tally *waits, const struct observed_shot *shot);
void unclassified_finish(struct tally *waits, const struct analysis *analysis,
                         struct view_result *result);
