/*
 * Finds the processes that are born on this host, at a cost that grows with the births and not
 * with the host. The kernel gives out pids in order, and /proc/loadavg ends in the latest.
 */
#pragma once

#include "sampler/proc/files.h"

struct birth_watch {
    int load;         /* /proc/loadavg, or -1 */
    pid_t last_pid;   /* given out, as of the latest probe; 0 if that is unknown */
    pid_list missing; /* pids that the latest probe tried for the first time, and in vain */
    pid_t listed_pid; /* the last given out, as of the latest listing */
    bool settled;     /* none had been between the latest two */
    pid_list listed;  /* by the latest listing, in order */
};

void birth_watch_init(struct birth_watch *watch);
void birth_watch_deinit(struct birth_watch *watch);

/*
 * Appends the processes born since the last probe, oldest first, by trying each new pid. It misses
 * one whose fork stalls, and all where the kernel does not tell the latest pid.
 */
void birth_watch_probe(struct birth_watch *watch, pid_list *born);
/* Appends the processes that the last listing lacked, whether or not a probe has found them. */
void birth_watch_list(struct birth_watch *watch, pid_list *born);
