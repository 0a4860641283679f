/*
 * Finds threads that stay on a lock to the end of the run, or of their process, without running.
 * Unlike a deadlock this needs no holder, and so proves less: the holder may only be slow.
 */
#pragma once

#include "aggregate/views/locks/cycles.h"
#include "aggregate/views/view.h"

/* A zeroed one is ready. */
struct stuck {
    VECTOR(struct stuck_thread) ongoing; /* by thread slot */
    struct table ended;                  /* whose threads have ended, within the current run */
    struct table found;                  /* by host, process and thread */
    uint64_t first_shot, shot;           /* of the run */
};

void stuck_deinit(struct stuck *stuck);
void stuck_event(struct stuck *stuck, const struct event *event);
/* After `cycles` has had the shot: the threads of its deadlocks are left to it. */
void stuck_shot(struct stuck *stuck, struct cycles *cycles, const struct observed_shot *shot);
void stuck_finish(const struct stuck *stuck, const struct analysis *analysis,
                  struct view_result *result);
