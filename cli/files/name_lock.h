/*
 * Mutual exclusion over a file's name, between processes on any hosts. It is a file made with
 * O_EXCL, since cluster file systems are often mounted with flock and fcntl locks off, or local.
 */
#pragma once

#include <stdint.h>

enum name_lock_state {
    NAME_LOCK_HELD,
    NAME_LOCK_BUSY,        /* another has held it for too long, and may have been killed */
    NAME_LOCK_UNAVAILABLE, /* no file can be made there */
};

struct name_lock {
    enum name_lock_state state;
    char *path;
};

/* Waits for a minute at most. `now_ns` is the time by the clock of that file system. */
void name_lock_init(struct name_lock *lock, const char *path, int64_t now_ns);
void name_lock_deinit(struct name_lock *lock);
