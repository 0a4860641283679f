/* Chooses the CPUs that get a worker: those where the targets run, among those that we may. */
#pragma once

#include "sampler/capture/thread_table.h"
#include "sampler/schedule/remote_interrupt.h"
#include "sampler/schedule/strategy.h"

struct worker_placement {
    bool prompt;           /* workers get their CPUs at once; otherwise one more waits elsewhere */
    unsigned shots_unsure; /* for which that is not believed, because one came late */
    struct cpu_mask allowed;
    unsigned cpu_count;
    size_t cpu_limit;    /* one more than the highest */
    unsigned *remaining; /* for each CPU, the shots until its worker is no longer needed */
    unsigned *contested; /* and until it is no longer left to a realtime thread of the target's */
    struct remote_interrupt remote;
};

/* Where the workers of one shot are. */
struct worker_cpus {
    struct cpu_mask cpus; /* at least one */
    bool remote;          /* the one running thread keeps its CPU */
};

void placement_init(struct worker_placement *placement, bool prompt);
void placement_deinit(struct worker_placement *placement);

/* After remote_interrupt_note_sample has had the shot's samples. */
void placement_note_shot(struct worker_placement *placement, const struct shot_record *shot);
struct worker_cpus placement_choose(struct worker_placement *placement,
                                    const struct thread_table *table,
                                    const struct strategy *strategy);
