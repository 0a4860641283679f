/*
 * The processes that a report tells apart. A server or a build starts new ones for ever, so once
 * there are many, the short-lived ones of each program count as one group.
 */
#pragma once

#include "aggregate/analysis/observation.h"

/* Set `strings` in a zeroed one. */
struct process_table {
    struct table *strings;
    struct table singles, groups;
    size_t latecomers;                /* the singles that came after the first shot of their run */
    VECTOR(struct live_process) live; /* by slot, in the current run */
};

void process_table_deinit(struct process_table *table);
void process_table_begin_run(struct process_table *table);
void process_table_end_process(struct process_table *table, const struct process *process);

/*
 * What the process counts as in shot number `shot` of the run, from 1. Ranks and the processes of
 * a first shot are always single, and any other becomes so once it has lived for long enough.
 */
NEVER_NULL struct known_process *process_table_get(struct process_table *table,
                                                   const struct run *run,
                                                   const struct process *process, uint64_t shot,
                                                   bool is_rank);

void process_table_warn(const struct process_table *table, struct warnings *warnings);
