/* For a thread that is known to have waited or worked unseen, the last time it was seen to. */
#pragma once

#include "base/sample.h"

/* A zeroed one has none: a sample without a stack is not kept. */
struct stand_ins {
    struct sample wait, work;
};

/* Takes each of the thread's samples in turn, and replaces those that were taken too late. */
void stand_ins_apply(struct stand_ins *stand_ins, struct sample *sample);
