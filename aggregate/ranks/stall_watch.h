/* Follows each rank through the shots and the kernel's counts, and notes when it stands still. */
#pragma once

#include "aggregate/ranks/rank_sample.h"
#include "aggregate/ranks/stall.h"
#include "base/sink.h"

/* What is kept of a rank's process from one run to the next. */
struct rank_record {
    struct stall_list stalls;
    uint32_t slot;       /* plus 1, while it is in the current run */
    uint16_t lost_ranks; /* on its host, by its latest reading */
    bool ended;
};

/* A zeroed one is empty. */
struct stall_watch {
    VECTOR(struct rank_record) records; /* by the process's id */
    VECTOR(struct watched_rank) live;   /* by its slot in the current run */
    struct table places;
    const struct run *run;
};

typedef VECTOR(struct stall) stall_vector;

void stall_watch_deinit(struct stall_watch *watch);
void stall_watch_add_shot(struct stall_watch *watch, const struct rank_samples *rank_samples,
                          const struct observed_shot *shot);
void stall_watch_accept(struct stall_watch *watch, const struct event *event);

const struct rank_record *stall_watch_record(const struct stall_watch *watch,
                                             const struct known_process *process);
/* Replaces `stalls` with the rank's, in the order of time. They last until the next event. */
void stall_watch_list(const struct stall_watch *watch, const struct known_process *process,
                      stall_vector *stalls);
