/*
 * Moves a thread of ours that cannot get the one CPU to which it is bound.
 *
 * A realtime thread can keep a worker waiting for ever, and with it the shot and every thread that
 * the worker holds. So a thread that is bound to no CPU looks at the others whenever they are
 * overdue. It takes no lock, since the starved one may hold any.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From a thread that is bound to no CPU. Later calls do nothing. */
void starvation_start_watching(void);

/* The workers should have more to report soon after this time, which may be FOR_EVER. */
void starvation_expect(int64_t due_ns);
/* Counts the workers that have left the pool, and still attend to tracees. */
void starvation_count_retired(int change);

/* Whether a thread was moved off the CPU so lately that no worker should try it. */
bool starvation_is_recent(size_t cpu);
/* True once for each move, when that time is over and the CPU's worker should go back. */
bool starvation_take_move(size_t cpu);
