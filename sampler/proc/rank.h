/* A process's place in a parallel job, from what its launcher left in its environment. */
#pragma once

#include "base/sample.h"

#include <sys/types.h>

/* Sets `rank`, `ranks`, `launch`, `flags` and `job` of a process whose `pid` and `parent` are set.
 */
void rank_describe(struct process *process, pid_t tid);
