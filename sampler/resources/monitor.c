#include "sampler/resources/monitor.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/resources/allowance.h"
#include "sampler/resources/cgroup.h"
#include "sampler/resources/counters.h"
#include "sampler/resources/descendants.h"
#include "sampler/resources/siblings.h"

#include <string.h>
#include <unistd.h>

/* The gap between readings is a part of the time so far, so short and long runs both get some. */
#define SHORTEST_GAP (100 * MILLISECOND)
#define LONGEST_GAP (2 * SECOND)
/* Polls take one part in THRIFT of the time, and may use up the part of CREDIT at once. */
#define THRIFT 500
#define CREDIT (4 * SECOND)
#define LONGEST_PAUSE (60 * SECOND)
#define MOST_KEPT_OPEN 16
#define MOST_STRINGS 4096

struct monitored {
    pid_t pid;
    uint64_t start_ticks;
    void *owner;
    bool is_new, is_read; /* of the present program */
    int64_t first_ns, due_ns;
    int64_t cpu_ns; /* at its last reading */
    int io_fd;      /* kept open, since only root can open that of a process that has exited */
    uint64_t io[IO_KINDS], earlier_io[IO_KINDS]; /* the latter is that of earlier programs */
    const char *settings, *busiest;
    const char *membership; /* its cgroups, which it leaves as it exits */
    bool has_descendants, has_sampled_child;
    pid_t last_pid;       /* of the host, at the latest search for descendants */
    bool stays_childless; /* until that changes */
    struct siblings siblings;
    struct counter_set counters;
};

struct resource_monitor {
    struct monitor_options options;
    struct table processes; /* by pid */
    struct cgroups cgroups;
    struct table strings;
    pid_list threads;
    int load; /* /proc/loadavg, or -1 */
    int64_t origin_ns, next_poll_ns;
    unsigned kept_open, counter_room;
    pid_t counted_launcher; /* whose `lost_ranks` have been counted in this poll, or 0 */
    uint32_t lost_ranks;
};

struct resource_monitor *resource_monitor_create(const struct monitor_options *options)
{
    struct resource_monitor *monitor = NEW(struct resource_monitor);
    monitor->options = *options;
    monitor->load = proc_open_load();
    monitor->counter_room = MOST_COUNTED_THREADS;
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;)
        cgroups_add_mount(&monitor->cgroups, line);
    if (mounts)
        fclose(mounts);
    return monitor;
}

static void forget(struct resource_monitor *monitor, struct monitored *process)
{
    monitor->kept_open -= process->io_fd >= 0;
    cleanup_close(&process->io_fd);
    counter_set_deinit(&process->counters, &monitor->counter_room);
    table_remove(&monitor->processes, process);
}

void resource_monitor_destroy(struct resource_monitor *monitor)
{
    if (!monitor)
        return;
    TABLE_FOR_EACH (struct monitored, process, &monitor->processes)
        forget(monitor, process);
    table_deinit(&monitor->processes);
    cgroups_deinit(&monitor->cgroups);
    table_deinit(&monitor->strings);
    VECTOR_DEINIT(&monitor->threads);
    cleanup_close(&monitor->load);
    free(monitor);
}

/* Takes over `text`, which may be NULL. */
static const char *keep(struct resource_monitor *monitor, char *text)
{
    bool room = text && (table_count(&monitor->strings) < MOST_STRINGS ||
                         table_find(&monitor->strings, text, strlen(text)));
    const char *kept = room ? table_intern(&monitor->strings, text) : NULL;
    free(text);
    return kept;
}

void resource_monitor_add(struct resource_monitor *monitor, pid_t pid, uint64_t start_ticks,
                          bool is_new, void *owner)
{
    struct monitored *process = table_find(&monitor->processes, &pid, sizeof pid);
    if (process && process->start_ticks == start_ticks && process->owner == owner)
        return;
    if (process && process->start_ticks != start_ticks)
        forget(monitor, process);
    bool added;
    process = table_get(&monitor->processes, &pid, sizeof pid, sizeof *process, &added);
    if (added) {
        process->io_fd = monitor->kept_open < MOST_KEPT_OPEN ? proc_open(pid, 0, "io") : -1;
        monitor->kept_open += process->io_fd >= 0;
        process->is_new = is_new;
    }
    process->pid = pid;
    process->start_ticks = start_ticks;
    process->owner = owner;
    process->is_new |= process->is_read;
    process->is_read = false;
    process->due_ns = 0;
    memcpy(process->earlier_io, process->io, sizeof process->io);
}

static void read_memory(const struct monitored *process, pid_t tid, struct resources *reading)
{
    char text[PROC_STATUS_SIZE];
    struct memory_use kib = {0};
    if (!proc_read(process->pid, tid, "status", text, sizeof text) ||
        !parse_field(text, "VmRSS", 10, &kib.resident))
        return;
    parse_field(text, "VmHWM", 10, &kib.peak);
    parse_field(text, "VmSwap", 10, &kib.swap);
    reading->memory = (struct memory_use){kib.resident << 10, kib.peak << 10, kib.swap << 10};
    reading->flags |= RESOURCES_MEMORY;
}

static void read_io(struct monitored *process, struct resources *reading)
{
    static const char *const keys[IO_KINDS] = {"rchar", "wchar", "read_bytes", "write_bytes"};
    char text[512] = "\n"; /* parse_field passes over the first line */
    if (process->io_fd >= 0 ? !proc_reread(process->io_fd, text + 1, sizeof text - 1)
                            : !proc_read(process->pid, 0, "io", text + 1, sizeof text - 1))
        return;
    for (enum io_kind kind = 0; kind < IO_KINDS; kind++) {
        parse_field(text, keys[kind], 10, &process->io[kind]);
        reading->io[kind] = process->io[kind] - process->earlier_io[kind];
    }
    reading->flags |= RESOURCES_IO;
}

/* It reads a file of every thread, which is in vain while nothing has been born on the host. */
static struct descendant_sums search_descendants(struct resource_monitor *monitor,
                                                 struct monitored *process)
{
    pid_t last = proc_last_pid(monitor->load);
    bool no_births = last && last == process->last_pid;
    if (no_births && process->stays_childless)
        return (struct descendant_sums){0};
    struct descendant_sums sums = descendants_sum(process->pid, &monitor->processes);
    /* A pid is given out a little before its process can be found, so one search is not enough. */
    process->stays_childless = no_births && !sums.count && !sums.met_sampled;
    process->last_pid = last;
    return sums;
}

static void read_descendants(struct resource_monitor *monitor, struct monitored *process,
                             const struct proc_stat *stat, struct resources *reading)
{
    struct descendant_sums sums = search_descendants(monitor, process);
    process->has_descendants = sums.count;
    /* The time of a sampled child would come back once it has been waited for. */
    process->has_sampled_child |= sums.met_sampled;
    uint64_t ticks = sums.ticks + (process->has_sampled_child ? 0 : stat->children_ticks);
    if (sums.busiest_ticks)
        process->busiest = keep(monitor, text_clean(sums.busiest));
    reading->descendants = (struct descendants){
        sums.count, (int64_t)ticks * (SECOND / sysconf(_SC_CLK_TCK)), process->busiest};
}

/* What is gone once a process has exited. */
static void read_living(struct resource_monitor *monitor, struct monitored *process, pid_t tid,
                        struct resources *reading)
{
    read_memory(process, tid, reading);
    reading->cpus = keep(monitor, allowance_cpus(&monitor->threads));
    FILE *environment = process->is_read ? NULL : proc_open_stream(process->pid, tid, "environ");
    if (environment) {
        process->settings = keep(monitor, allowance_settings(environment));
        rewind(environment);
        process->siblings = siblings_find(process->pid, environment);
        fclose(environment);
    }
    if (monitor->counted_launcher != process->siblings.launcher)
        monitor->lost_ranks = siblings_count_lost(&process->siblings);
    monitor->counted_launcher = process->siblings.launcher;
    reading->lost_ranks = process->siblings.launcher ? monitor->lost_ranks : 0;
    reading->settings = process->settings;
    char membership[PROC_STATUS_SIZE];
    if (proc_read(process->pid, tid, "cgroup", membership, sizeof membership))
        process->membership = keep(monitor, xstrdup(membership));
}

static void take_reading(struct resource_monitor *monitor, struct monitored *process)
{
    pid_t pid = process->pid;
    struct resources reading = {.time_ns = clock_now() - monitor->origin_ns,
                                .flags = process->is_new ? RESOURCES_NEW : 0};
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat) || stat.start_ticks != process->start_ticks)
        return;
    reading.reaped_faults = stat.children_faults;
    read_io(process, &reading);
    pid_t tid = proc_has_exited(&stat) ? proc_live_thread(pid) : pid;
    monitor->threads.count = 0;
    if (tid && proc_list(pid, &monitor->threads))
        read_living(monitor, process, tid, &reading);
    if (process->membership)
        cgroups_read(&monitor->cgroups, process->membership, &reading.quota, &reading.limit);
    if (process->membership && cgroups_are_frozen(&monitor->cgroups, process->membership))
        reading.flags |= RESOURCES_FROZEN;
    if (!monitor->options.children)
        read_descendants(monitor, process, &stat, &reading);
    if (monitor->options.counters)
        reading.counters = counter_set_read(&process->counters, hardware_events, pid,
                                            &monitor->threads, &monitor->counter_room);
    process->is_read = true;
    monitor->options.deliver(monitor->options.context, process->owner, &reading);
}

void resource_monitor_remove(struct resource_monitor *monitor, pid_t pid, uint64_t start_ticks)
{
    struct monitored *process = table_find(&monitor->processes, &pid, sizeof pid);
    if (!process || process->start_ticks != start_ticks)
        return;
    if (monitor->origin_ns && proc_is_process(pid, start_ticks)) {
        cgroups_expire(&monitor->cgroups);
        take_reading(monitor, process);
    }
    forget(monitor, process);
}

static int64_t gap_after(int64_t so_far_ns)
{
    int64_t gap = so_far_ns / 4;
    return gap < SHORTEST_GAP ? SHORTEST_GAP : gap < LONGEST_GAP ? gap : LONGEST_GAP;
}

static bool may_have_changed(struct monitored *process)
{
    clockid_t clock;
    int64_t before = process->cpu_ns;
    process->cpu_ns = clock_getcpuclockid(process->pid, &clock) ? -1 : clock_read(clock);
    return !process->is_read || process->has_descendants || process->cpu_ns != before;
}

void resource_monitor_poll(struct resource_monitor *monitor, int64_t origin_ns, bool all)
{
    int64_t now = clock_now();
    if (!all && now < monitor->next_poll_ns)
        return;
    int64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    monitor->origin_ns = origin_ns;
    monitor->counted_launcher = 0;
    cgroups_expire(&monitor->cgroups);
    TABLE_FOR_EACH (struct monitored, process, &monitor->processes) {
        if (!all && now < process->due_ns)
            continue;
        process->first_ns = process->is_read ? process->first_ns : now;
        process->due_ns = now + gap_after(now - process->first_ns);
        if (may_have_changed(process) || all)
            take_reading(monitor, process);
    }
    int64_t next_ns = monitor->next_poll_ns > now - CREDIT ? monitor->next_poll_ns : now - CREDIT;
    next_ns += (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * THRIFT;
    monitor->next_poll_ns = next_ns < now + LONGEST_PAUSE ? next_ns : now + LONGEST_PAUSE;
    /* The run ends: nothing is to be read as the processes are removed. */
    if (all)
        monitor->origin_ns = 0;
}
