/* Looks at one thread from outside, which it cannot notice. */
#pragma once

#include "sampler/capture/capture.h"

enum sighting {
    SIGHTING_UNCLEAR, /* only within look.c */
    SIGHTING_SAME,    /* it has not run, so its last capture stands */
    SIGHTING_GONE,
    SIGHTING_READ,    /* the draft is complete */
    SIGHTING_RUNNING, /* the draft lacks registers, which only an interrupt or perf can give */
    SIGHTING_BLOCKED, /* the draft is complete, but an interrupt is wanted and would be harmless */
};

/* The last three leave a draft to be kept or discarded, whose stack lies in `scratch`. */
enum sighting look_at(struct task *task, enum stop_mode stop, int own_cpu, uint8_t *scratch,
                      struct capture *draft);

/* For a thread that would not stop. Leaves a draft if it is in a wait that no signal ends. */
bool look_at_stuck(struct task *task, uint8_t *scratch, struct capture *draft);

/* Whether a thread that was read while blocked has not run since. */
bool look_still_holds(const struct capture *capture);
