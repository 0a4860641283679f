/* Learns from each walk how much of a thread's stack the next shot must copy. */
#pragma once

#include "sampler/messages/request.h"

/* Returns whether the walk was cut, and a copy by the new plan would get further. */
bool copy_plan_learn(struct copy_plan *plan, const struct walk *walk, const struct raw_sample *raw);
