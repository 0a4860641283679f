/*
 * Chooses the frames that the views get of a stack that has a script's. The rules have seen all of
 * them, so a sample's category does not depend on the choice.
 */
#pragma once

#include "aggregate/analysis/catalog.h"
#include "aggregate/analysis/options.h"
#include "aggregate/rules/classifier.h"

#define NO_SCRIPT "[native code]" /* the whole of a stack that has no script frame to show */

/* Set the first three in a zeroed one. */
struct shown_frames {
    enum frame_choice choice;
    struct catalog *catalog;
    struct classifier *classifier;
    VECTOR(const struct frame *) frames;
    VECTOR(struct shown_sites) sites; /* by the shown stack's id */
};

void shown_frames_deinit(struct shown_frames *shown);

/* Takes and gives a stack of the catalog, or NULL, and moves the verdict's site to the new one. */
const struct stack *shown_frames_choose(struct shown_frames *shown, const struct stack *stack,
                                        struct verdict *verdict);
