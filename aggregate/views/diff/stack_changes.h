/*
 * The table from which the HTML report draws a differential flame graph.
 *
 * It has a row for each stack and category of either run, which may
 * be idle:
 *
 *     frames        CELL_STACK     from either run's catalog, or NULL; only its names are matched
 *     category      CELL_CATEGORY
 *     samples       CELL_NUMBER    seconds of thread time in this run; 0 if only the baseline has
 * it baseline      CELL_NUMBER    the same in the baseline; 0 if only this run has it beyond_noise
 * CELL_FLAG      whether the change in its share exceeds chance
 *
 * The page divides each time by its own run's total. The flame graph then opens coloured by the
 * change in each frame's share. A frame is in full colour, and marked, if at least half of its
 * change comes from rows that are beyond noise; the others are pale. Any other table of the
 * comparison is shown as a table.
 */
#pragma once

#define STACK_CHANGES_KEY "stack_changes"

/* clang-format off */
#define STACK_CHANGES_COLUMNS                                                        \
    {.key = "frames"}, {.key = "category"}, {.key = "samples"}, {.key = "baseline"}, \
    {.key = "beyond_noise"}
/* clang-format on */
