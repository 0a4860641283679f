#include "cli/modes/target_watch.h"

#include "base/clock.h"
#include "cli/signals/signals.h"
#include "sampler/proc/family.h"

#include <unistd.h>

#define POLL_PERIOD (250 * MILLISECOND)
#define SEARCH_PAUSE_RATIO \
    100 /* a search of /proc is followed by a pause this many times as long */

static bool identify(pid_t pid, struct watched_process *process)
{
    uint64_t leader = (uint64_t)pid;
    proc_read_status(pid, 0, "Tgid", 10, &leader);
    struct proc_stat stat = {0};
    bool exists = proc_read_stat((pid_t)leader, (pid_t)leader, &stat);
    *process = (struct watched_process){(pid_t)leader, stat.start_ticks};
    return exists;
}

void target_watch_init(struct target_watch *watch, const struct sampler_options *options)
{
    *watch = (struct target_watch){.options = *options};
    struct watched_process process;
    for (size_t i = 0; i < options->pid_count; i++)
        if (identify(options->pids[i], &process))
            VECTOR_PUSH(&watch->given, process);
    if (options->launched && identify(options->launched, &process))
        VECTOR_PUSH(&watch->given, process);
}

void target_watch_deinit(struct target_watch *watch)
{
    VECTOR_DEINIT(&watch->given);
    VECTOR_DEINIT(&watch->found);
    VECTOR_DEINIT(&watch->pids);
}

/* Over a week, a pid can come to mean another process. */
static bool lives(const struct watched_process *process)
{
    return proc_is_process(process->pid, process->start_ticks) && proc_live_thread(process->pid);
}

static bool searches(const struct target_watch *watch)
{
    return watch->options.name || watch->options.job;
}

static bool finds_one(struct target_watch *watch)
{
    while (watch->found.count && !lives(&watch->found.items[watch->found.count - 1]))
        watch->found.count--;
    if (watch->found.count || !searches(watch))
        return watch->found.count;
    pid_list pids = {0};
    family_find_wanted(watch->options.name, watch->options.job, &pids);
    struct watched_process process;
    VECTOR_FOR_EACH (pid, &pids)
        if (identify(*pid, &process))
            VECTOR_PUSH(&watch->found, process);
    VECTOR_DEINIT(&pids);
    return watch->found.count;
}

bool target_watch_has_target(struct target_watch *watch)
{
    watch->pids.count = 0;
    VECTOR_FOR_EACH (process, &watch->given)
        if (lives(process))
            VECTOR_PUSH(&watch->pids, process->pid);
    watch->options.pids = watch->pids.items;
    watch->options.pid_count = watch->pids.count;
    return watch->options.all || watch->pids.count || finds_one(watch);
}

/* A signal cuts it short. */
static void sleep_at_most(int64_t length_ns, int64_t until_ns)
{
    int64_t left_ns = until_ns - clock_now();
    struct timespec length = clock_timespec(left_ns < length_ns ? left_ns : length_ns);
    if (left_ns > 0 && !signals_interruption())
        nanosleep(&length, NULL);
}

bool target_watch_await(struct target_watch *watch, int64_t until_ns)
{
    while (!signals_interruption()) {
        int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
        if (target_watch_has_target(watch))
            return true;
        if (!searches(watch) || clock_now() >= until_ns)
            break;
        sleep_at_most(POLL_PERIOD / 5 +
                          SEARCH_PAUSE_RATIO * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns),
                      until_ns);
    }
    return false;
}

void target_watch_await_age(const struct target_watch *watch, int64_t age_ns)
{
    int64_t youngest_ns = 0;
    VECTOR_FOR_EACH (process, &watch->found) {
        int64_t start_ns = (int64_t)process->start_ticks * (SECOND / sysconf(_SC_CLK_TCK));
        youngest_ns = start_ns > youngest_ns ? start_ns : youngest_ns;
    }
    sleep_at_most(age_ns, clock_now() + youngest_ns + age_ns - clock_read(CLOCK_BOOTTIME));
}

bool target_watch_sleep(struct target_watch *watch, int64_t until_ns, int64_t grace_ns)
{
    do {
        sleep_at_most(POLL_PERIOD, until_ns);
        if (!target_watch_await(watch, clock_now() + grace_ns))
            return false;
    } while (clock_now() < until_ns);
    return true;
}
