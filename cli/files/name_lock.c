#include "cli/files/name_lock.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/files/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define LONGEST_HOLD (10 * SECOND)
#define LONGEST_WAIT (60 * SECOND)
#define ABANDONED_AFTER (600 * SECOND)
#define LONGEST_PAUSE (100 * MILLISECOND)

void name_lock_init(struct name_lock *lock, const char *path, int64_t now_ns)
{
    const char *name = text_base_name(path);
    lock->path = xasprintf("%.*s.%.200s.stackshot-lock", (int)(name - path), path, name);
    lock->state = NAME_LOCK_BUSY;
    int64_t start_ns = clock_now();
    for (int64_t waited_ns = 0; waited_ns < LONGEST_WAIT; waited_ns = clock_now() - start_ns) {
        AUTO_CLOSE int fd = open(lock->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != EEXIST) {
            lock->state = fd >= 0 ? NAME_LOCK_HELD : NAME_LOCK_UNAVAILABLE;
            return;
        }
        struct stat held;
        int64_t age_ns = lstat(lock->path, &held) ? 0 : now_ns + waited_ns - modified_ns(&held);
        if (age_ns > LONGEST_HOLD && (age_ns < ABANDONED_AFTER || unlink(lock->path)))
            return;
        int64_t pause_ns = MILLISECOND + waited_ns / 4;
        struct timespec pause = clock_timespec(pause_ns < LONGEST_PAUSE ? pause_ns : LONGEST_PAUSE);
        nanosleep(&pause, NULL);
    }
}

void name_lock_deinit(struct name_lock *lock)
{
    if (lock->state == NAME_LOCK_HELD)
        unlink(lock->path);
    free(lock->path);
}
