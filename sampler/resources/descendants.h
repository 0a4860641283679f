/* Sums the CPU time of the descendants of a process that are not sampled themselves. */
#pragma once

#include "base/table.h"
#include "sampler/proc/files.h"

struct descendant_sums {
    uint32_t count;
    uint64_t ticks; /* with those of the children that they have waited for */
    char busiest[PROC_NAME_SIZE];
    uint64_t busiest_ticks;
    bool met_sampled;
};

/* `sampled` has pids as its keys. Finds none in a kernel without CONFIG_PROC_CHILDREN. */
struct descendant_sums descendants_sum(pid_t pid, const struct table *sampled);
/* Those of the first generation. The caller deinits the list. */
pid_list descendants_list_children(pid_t pid);
