/*
 * Which of a program's many waits holds its work up. Most do not: spare workers, timers, and
 * threads that wait for another, which is then the one to ask.
 */
#pragma once

#include "aggregate/verdict/detector.h"
#include "aggregate/views/latency/wait_stats.h"

/* Threads of other pools that wake, and that spend most of their time waiting for this one. */
struct dependents {
    const struct wait *before; /* at a full queue */
    const struct wait *after;  /* at an empty queue, or for a result */
};

/* Whether the views show every thread, throughout, and in enough shots to reason about them. */
bool holdup_is_knowable(const struct evidence *evidence);
/* The wait, other than for a lock or a disk; or NULL. */
const struct wait *holdup_find(const struct evidence *evidence);
/* The longest wait for requests or work that is not only a helper's, or NULL. */
const struct wait *holdup_find_spare_time(const struct evidence *evidence);
/* Turns a share of active time into one of all the time that the work took, that wait included. */
double holdup_scale(const struct evidence *evidence);

struct dependents holdup_dependents(const struct evidence *evidence, const struct pool_waits *pool);
/* Adds a sentence on them, if there are any. */
void holdup_tell_dependents(const struct evidence *evidence, struct dependents dependents,
                            char **text);
