/* Finds the process that holds the file lock which another waits for, from /proc/locks. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* One line of /proc/locks. */
struct file_lock {
    bool waiting;    /* for the nearest lock above it that is not */
    char family[16]; /* FLOCK, POSIX or OFDLCK */
    pid_t pid;       /* that took it, which may have exited since; -1 for OFDLCK */
    char extent[96]; /* device, inode and range, as the kernel prints them */
    uint64_t inode;
    bool resolved;
    pid_t holder; /* once resolved: a process that has it now, or 0 */
};

/* Zeroed at first. */
struct file_locks {
    VECTOR(struct file_lock) lines;
    bool read; /* in this batch */
    int64_t next_search_ns;
    pid_t last_found; /* by a search */
};

void file_locks_deinit(struct file_locks *locks);
void file_locks_begin_batch(struct file_locks *locks);

/* Also parses what follows "lock:" in a descriptor's fdinfo. */
bool file_lock_parse(const char *line, struct file_lock *lock);

/*
 * 0 unless the kernel lists `waiter` as waiting for that file behind a live process. It is as of
 * this batch, not of the shot: reading /proc/locks sleeps for an RCU grace period.
 */
pid_t file_locks_holder(struct file_locks *locks, pid_t waiter, uint64_t inode);
