/* The verdict as a terminal shows it. */
#pragma once

#include "aggregate/formats/grid.h"
#include "aggregate/verdict/cause.h"

/* After an empty line, unless it has only alarms, which are printed elsewhere. Returns the lines
 * written. */
size_t verdict_write(const struct page *page, const struct causes *causes);
