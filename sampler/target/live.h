/* A running process behind the interface of target.h, by way of process_vm_readv and /proc. */
#pragma once

#include "sampler/target/target.h"

extern const struct target_operations live_target_operations;

/* Costs nothing. If `tid` has exited, memory and maps are read through `pid`. */
static inline struct target_reader target_live(pid_t pid, pid_t tid)
{
    return (struct target_reader){&live_target_operations, pid, tid, NULL};
}

/* The same as an argument: a pointer that lasts to the end of the enclosing block. */
#define LIVE_TARGET(pid, tid) \
    (&(const struct target_reader){&live_target_operations, (pid), (tid), NULL})
