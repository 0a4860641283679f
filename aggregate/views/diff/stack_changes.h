/*
 * How a comparison gets a differential flame graph into the HTML report.
 *
 * Give the document, from any view or section, a sheet with the key STACK_CHANGES_KEY, no title
 * and STACK_CHANGES_COLUMNS. It has a row for each stack and category of either run, which may
 * be idle:
 *
 *     frames        CELL_STACK     from either run's catalog, or NULL; only its names are matched
 *     category      CELL_CATEGORY
 *     samples       CELL_COUNT     in this run; 0 if only the baseline has it
 *     baseline      CELL_COUNT     in the baseline; 0 if only this run has it
 *     beyond_noise  CELL_FLAG      whether the change in its share exceeds chance
 *
 * Either count may be a CELL_NUMBER instead, such as seconds of thread time: the page divides each
 * by its own run's total. The flame graph then opens coloured by the change in each frame's share.
 * A frame is in full colour, and marked, if at least half of its change comes from rows that are
 * beyond noise; the others are pale. Any other sheet of the comparison is shown as a table.
 */
#pragma once

#define STACK_CHANGES_KEY "stack_changes"

/* clang-format off */
#define STACK_CHANGES_COLUMNS                                                        \
    {.key = "frames"}, {.key = "category"}, {.key = "samples"}, {.key = "baseline"}, \
    {.key = "beyond_noise"}
/* clang-format on */
