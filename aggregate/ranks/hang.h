/* Judges whether a world has stopped making progress. docs/hpc.md gives the evidence. */
#pragma once

#include "aggregate/ranks/stall.h"
#include "aggregate/ranks/world.h"
#include "aggregate/views/view.h"

/* Adds the table `hangs`, with a row and an alarm for each world that hangs. */
void hangs_report(struct stalls *stalls, const struct worlds *worlds, struct view_result *result);
