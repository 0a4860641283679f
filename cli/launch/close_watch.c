#include "cli/launch/close_watch.h"

#include "base/clock.h"
#include "cli/launch/descriptors.h"
#include "sampler/proc/files.h"

#include <errno.h>

#define SHORTEST_PERIOD (10 * MILLISECOND)
#define LONGEST_PERIOD (200 * MILLISECOND)
/* Many programs close stdout and stderr on their way out, and those need not be acted on. */
#define GRACE_ASLEEP (50 * MILLISECOND)
#define GRACE_RUNNING SECOND

void close_watch_init(struct close_watch *watch, pid_t command)
{
    int64_t now_ns = clock_now();
    *watch = (struct close_watch){
        .command = command, .start_ns = now_ns, .next_ns = now_ns + SHORTEST_PERIOD};
}

void close_watch_deinit(struct close_watch *watch)
{
    VECTOR_DEINIT(&watch->descriptors);
}

void close_watch_add(struct close_watch *watch, int fd, bool only_if_vacant)
{
    VECTOR_PUSH(&watch->descriptors, (struct watched_descriptor){fd, only_if_vacant, 0});
}

void close_watch_remove(struct close_watch *watch, int fd)
{
    VECTOR_FOR_EACH (watched, &watch->descriptors)
        if (watched->fd == fd)
            *watched = watch->descriptors.items[--watch->descriptors.count];
}

int64_t close_watch_deadline(const struct close_watch *watch)
{
    return watch->descriptors.count ? watch->next_ns : INT64_MAX;
}

static bool is_vacant(pid_t pid, pid_t tid, int fd)
{
    AUTO_FREE char *file = xasprintf("fd/%d", fd);
    char link[2];
    return !proc_read_link(pid, tid, file, link, sizeof link) && errno == ENOENT;
}

static bool is_given_up(struct watched_descriptor *watched, pid_t pid, pid_t tid, int64_t now_ns)
{
    if ((watched->only_if_vacant && !is_vacant(pid, tid, watched->fd)) ||
        descriptor_is_shared(watched->fd, pid, tid)) {
        watched->missing_ns = 0;
        return false;
    }
    if (!watched->missing_ns)
        watched->missing_ns = now_ns;
    struct proc_stat stat;
    return proc_read_stat(pid, tid, &stat) && !proc_has_exited(&stat) &&
           now_ns - watched->missing_ns >= (stat.state == 'S' ? GRACE_ASLEEP : GRACE_RUNNING);
}

int close_watch_take(struct close_watch *watch)
{
    int64_t now_ns = clock_now();
    if (now_ns < close_watch_deadline(watch))
        return -1;
    int64_t period_ns = SHORTEST_PERIOD + (now_ns - watch->start_ns) / 20;
    pid_t tid = proc_live_thread(watch->command);
    VECTOR_FOR_EACH (watched, &watch->descriptors) {
        int fd = watched->fd;
        if (tid && is_given_up(watched, watch->command, tid, now_ns)) {
            close_watch_remove(watch, fd);
            return fd;
        }
        if (tid && watched->missing_ns)
            period_ns = SHORTEST_PERIOD;
    }
    watch->next_ns = now_ns + (period_ns < LONGEST_PERIOD ? period_ns : LONGEST_PERIOD);
    return -1;
}
