#include "sampler/resources/counters.h"

#include <dirent.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_DESCRIPTORS_SEARCHED 4096
#define MOST_THREADS_SEARCHED 1024

const struct perf_event_name hardware_events[COUNTER_KINDS] = {
    [COUNTER_CYCLES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    [COUNTER_INSTRUCTIONS] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    [COUNTER_CACHE_MISSES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    [COUNTER_BRANCH_MISSES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
};

static void close_thread(struct counted_thread *thread, unsigned *room)
{
    for (enum counter counter = 0; counter < COUNTER_KINDS; counter++)
        cleanup_close(&thread->fds[counter]);
    ++*room;
}

void counter_set_deinit(struct counter_set *set, unsigned *room)
{
    VECTOR_FOR_EACH (thread, &set->threads)
        close_thread(thread, room);
    VECTOR_DEINIT(&set->threads);
}

static bool has_own_counters(pid_t pid, pid_t tid)
{
    static const char wanted[] = "anon_inode:[perf_event]";
    int fd = proc_open(pid, tid, "fd");
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        cleanup_close(&fd);
        return false;
    }
    bool found = false;
    struct dirent *entry;
    for (int left = MOST_DESCRIPTORS_SEARCHED; left && !found && (entry = readdir(directory));
         left--) {
        char link[sizeof wanted];
        found = readlinkat(fd, entry->d_name, link, sizeof link) == sizeof wanted - 1 &&
                !memcmp(link, wanted, sizeof wanted - 1);
    }
    closedir(directory);
    return found;
}

/* Not pinned, so any other user of the counters comes first; not inherited, so clone is as fast. */
static int open_event(struct perf_event_name event, pid_t tid, int leader)
{
    struct perf_event_attr attributes = {
        .type = event.type,
        .size = sizeof attributes,
        .config = event.config,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, leader, PERF_FLAG_FD_CLOEXEC);
}

static enum counters_state open_thread(struct counter_set *set,
                                       const struct perf_event_name *events, pid_t tid,
                                       unsigned *room)
{
    if (!*room)
        return COUNTERS_PAST_LIMIT;
    struct counted_thread thread = {.tid = tid, .fds = {open_event(events[0], tid, -1)}};
    if (thread.fds[0] < 0)
        return errno == ESRCH                       ? COUNTERS_COUNTING
               : errno == EACCES || errno == EPERM  ? COUNTERS_DENIED
               : errno == EMFILE || errno == ENOMEM ? COUNTERS_PAST_LIMIT
               : errno == EBUSY                     ? COUNTERS_IN_USE
                                                    : COUNTERS_UNSUPPORTED;
    for (enum counter counter = 1; counter < COUNTER_KINDS; counter++)
        thread.fds[counter] = open_event(events[counter], tid, thread.fds[0]);
    VECTOR_PUSH(&set->threads, thread);
    --*room;
    return COUNTERS_COUNTING;
}

/* A group's events run together, so their ratios hold even while the kernel multiplexes. */
static void add_growth(struct counted_thread *thread, struct counters *growth)
{
    struct {
        uint64_t count, running_ns, values[COUNTER_KINDS];
    } group = {0};
    if (read(thread->fds[0], &group, sizeof group) <= 0)
        return;
    growth->counted_ns += (int64_t)group.running_ns - thread->totals.counted_ns;
    thread->totals.counted_ns = (int64_t)group.running_ns;
    uint64_t next = 0;
    for (enum counter counter = 0; counter < COUNTER_KINDS && next < group.count; counter++) {
        if (thread->fds[counter] < 0)
            continue;
        growth->offered |= 1U << counter;
        growth->counts[counter] += group.values[next] - thread->totals.counts[counter];
        thread->totals.counts[counter] = group.values[next++];
    }
}

static bool is_listed(const pid_list *threads, pid_t tid)
{
    VECTOR_FOR_EACH (each, threads)
        if (*each == tid)
            return true;
    return false;
}

static bool is_counted(const struct counter_set *set, pid_t tid)
{
    VECTOR_FOR_EACH (thread, &set->threads)
        if (thread->tid == tid)
            return true;
    return false;
}

static bool is_final(enum counters_state state)
{
    return state == COUNTERS_UNSUPPORTED || state == COUNTERS_DENIED || state == COUNTERS_IN_USE;
}

/* Where threads outnumber the room, it is kept for those that run. */
static void open_threads(struct counter_set *set, const struct perf_event_name *events, pid_t pid,
                         const pid_list *threads, unsigned *room)
{
    bool all = threads->count <= *room / 2;
    set->state = COUNTERS_COUNTING;
    for (size_t i = 0;
         i < threads->count && i < MOST_THREADS_SEARCHED && set->state == COUNTERS_COUNTING; i++) {
        pid_t tid = threads->items[i];
        struct proc_stat stat;
        if (!is_counted(set, tid) &&
            (all || (proc_read_stat(pid, tid, &stat) && stat.state == 'R')))
            set->state = open_thread(set, events, tid, room);
    }
}

struct counters counter_set_read(struct counter_set *set, const struct perf_event_name *events,
                                 pid_t pid, const pid_list *threads, unsigned *room)
{
    struct counters growth = {0};
    size_t kept = 0;
    VECTOR_FOR_EACH (thread, &set->threads) {
        add_growth(thread, &growth);
        if (is_listed(threads, thread->tid))
            set->threads.items[kept++] = *thread;
        else
            close_thread(thread, room);
    }
    set->threads.count = kept;
    if (!is_final(set->state) && threads->count && has_own_counters(pid, threads->items[0])) {
        counter_set_deinit(set, room);
        set->state = COUNTERS_IN_USE;
    }
    if (!is_final(set->state))
        open_threads(set, events, pid, threads, room);
    growth.state = set->state;
    return growth;
}
