/* The verdict: the one to three causes that matter most, from all the detectors. */
#pragma once

#include "aggregate/verdict/detector.h"

/* Whether some detector draws on the view. */
bool verdict_needs(const struct view *view);
/* Fills `causes`, the most important first. */
void verdict_decide(const struct evidence *evidence, struct causes *causes);
