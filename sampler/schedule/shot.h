/*
 * One shot, as the workers carry it out together.
 *
 * Each wakes on its own CPU at the same instant, and so takes that CPU from whatever ran there.
 * With the target standing still in this way they read its threads from outside, then interrupt
 * those that were running, and only then give the CPUs back. No worker counts on another: one that
 * comes late, or never, finds its work done.
 */
#pragma once

#include "sampler/schedule/shot_state.h"

/* `perf_period_ns` is the longest between two perf samples of a thread. */
void shot_init(struct shot_state *shot, struct thread_table *table, const struct strategy *strategy,
               const struct worker_placement *placement, int64_t perf_period_ns);
void shot_deinit(struct shot_state *shot);

/* For the gate's holder: shares out the active threads among the CPUs. */
void shot_prepare(struct shot_state *shot, const struct worker_cpus *workers, int64_t instant_ns);

/* For each worker that has entered. Returns when there is nothing left that it could do. */
void shot_take_part(struct shot_state *shot, struct worker *worker);

/*
 * For the last to leave: adds all but the RECORD_SHOT to `records`. `*observed_ns` is when the
 * last thread had been read or copied.
 */
struct shot_record shot_close(struct shot_state *shot, struct remote_interrupt *remote,
                              record_list *records, int64_t *observed_ns);
