/* For a thread that is known to have waited or worked unseen, the last time it was seen to. */
#pragma once

#include "base/sample.h"

struct stand_in {
    struct sample sample;
    unsigned uses_left;
};

/* A zeroed one has none. */
struct stand_ins {
    struct stand_in wait, work;
};

/* Takes each of the thread's samples in turn, and replaces those that were taken too late. */
void stand_ins_apply(struct stand_ins *stand_ins, struct sample *sample);
