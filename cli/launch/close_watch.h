/*
 * Notices when the command lets go of a file that stackshot has a reason to keep open: the report's
 * stdout, the messages' stderr, or one with a POSIX lock. Linux has no event for that, so it polls.
 */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct watched_descriptor {
    int fd;
    bool only_if_vacant; /* redirecting it elsewhere does not count */
    int64_t missing_ns;  /* since when the command has not had it; 0 while it has */
};

struct close_watch {
    pid_t command;
    VECTOR(struct watched_descriptor) descriptors;
    int64_t start_ns, next_ns;
};

void close_watch_init(struct close_watch *watch, pid_t command);
void close_watch_deinit(struct close_watch *watch);

void close_watch_add(struct close_watch *watch, int fd, bool only_if_vacant);
void close_watch_remove(struct close_watch *watch, int fd);

/* When close_watch_take should be called next; INT64_MAX for never. */
int64_t close_watch_deadline(const struct close_watch *watch);
/* A descriptor whose file the command has let go of, which is watched no more; or -1. */
int close_watch_take(struct close_watch *watch);
