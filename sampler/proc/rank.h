/* A process's place in a parallel job, from what its launcher left in its environment. */
#pragma once

#include "base/sample.h"
#include "sampler/proc/files.h"

/* Those of its environment that rank_describe may look at, each ended by a zero. */
block rank_read_variables(pid_t pid, pid_t tid);

/* Whether the parent has the same rank, and an MPI library. It reads only files of /proc. */
bool rank_is_under_mpi(const block *environment, pid_t parent);

/* The id of the batch job, or NULL. */
const char *rank_find_job(const block *environment);

/*
 * Sets `rank`, `ranks`, `launch`, `flags` and `job` of a process whose `pid` and `parent` are set.
 * `maps` is the text of that file, or NULL to have it read.
 */
void rank_describe(struct process *process, pid_t tid, const block *environment, const char *maps);
