/* The targets of a run, and which of their threads the next shot looks at. Between shots only. */
#pragma once

#include "sampler/capture/capture.h"

/* An active task costs a read in every shot, and a dormant one a search when it wakes. */
#define RESTS_UNTIL_DORMANT 12

typedef VECTOR(struct target *) target_list;

struct roster {
    target_list targets;
    size_t task_count;
    bool awaited_ended;
};

void roster_deinit(struct roster *roster);

/* After a shot: sorts tasks into active and dormant, and moves what has ended to the haul. */
void roster_settle(struct roster *roster, struct haul *haul);
/* The same for one target that is not on a roster yet. */
void roster_settle_target(struct target *target, struct haul *haul);

/* Before a shot: makes active the dormant tasks that the walker wants to see again. */
void roster_rouse(struct roster *roster);
