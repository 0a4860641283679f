/*
 * Reads the resources of the sampled processes once in a while, apart from the shots. It reads only
 * what the kernel has counted already: nothing here walks a target's mappings or stops it.
 */
#pragma once

#include "base/resources.h"

#include <sys/types.h>

struct monitor_options {
    bool counters;
    bool children; /* descendants are sampled, so there is none to look for */
    /* Gets each reading, without its process. Its strings last as long as the monitor. */
    void (*deliver)(void *context, void *owner, const struct resources *resources);
    void *context;
};

struct resource_monitor *resource_monitor_create(const struct monitor_options *options);
void resource_monitor_destroy(struct resource_monitor *monitor);

/*
 * Adds a process or, after an execve, gives it another `owner`. `is_new` says that it was born
 * for this run or within it.
 */
void resource_monitor_add(struct resource_monitor *monitor, pid_t pid, uint64_t start_ticks,
                          bool is_new, void *owner);
/* Takes a last reading, if the process has not been waited for yet. */
void resource_monitor_remove(struct resource_monitor *monitor, pid_t pid, uint64_t start_ticks);

/* Call it after shots; `origin_ns` is when the run began. Reads those that are due, or `all`. */
void resource_monitor_poll(struct resource_monitor *monitor, int64_t origin_ns, bool all);
