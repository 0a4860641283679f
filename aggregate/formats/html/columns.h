/*
 * Writes a history's shots, in order of time, and then their samples, column by column: like values
 * side by side compress well, and a page reads bytes faster than JSON. Each column is its length
 * and then its values. Each number is written plus 1, so that -1 can be, in unsigned LEB128.
 */
#pragma once

#include "aggregate/formats/html/timed_shots.h"

#include <stdio.h>

/* The columns are those of `shots` and `samples` in page/report.d.ts, in that order. */
void columns_write(const struct history *history, const struct timed_shots *timed, FILE *out);
