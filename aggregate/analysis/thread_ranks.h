/* Ranks that are threads of one process, as under GROMACS's thread-MPI. */
#pragma once

#include "aggregate/analysis/observation.h"

/* A zeroed one is empty. */
struct thread_ranks {
    struct table by_process;
    struct table by_thread;
};

void thread_ranks_deinit(struct thread_ranks *ranks);

/*
 * What stands for the thread among the ranks; it lasts as long as they do, and its `pid` is the
 * thread's id. Threads are numbered in the order of their start, once a process has two.
 * NULL for a process that has too many.
 */
struct known_process *thread_ranks_get(struct thread_ranks *ranks,
                                       const struct known_process *process, int32_t tid);
