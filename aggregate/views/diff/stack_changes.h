/*
 * The tables from which the HTML report draws a differential flame graph.
 *
 * The first has a row for each category and stack of either run, told apart down to its lines:
 *
 *     frames, category     the stack is from either run's catalog, or NULL
 *     now_s, baseline_s    its thread time in each run, which the page divides by that run's total
 *     now, baseline        its samples
 *
 * A box of the graph sums many stacks, each of which may be within noise though their sum is not,
 * so each box is tested as a whole. The second table has those that are beyond noise:
 *
 *     frames, category     some stack that goes through it
 *     level                1 for the category's own box, 2 for those beneath it, and so on
 *     inverted, by_line    the shape of the graph
 *     with_idle            the shares are of all thread time
 */
#pragma once

#define STACK_CHANGES_KEY "stack_changes"
#define BOX_CHANGES_KEY "box_changes"
