#include "cli/modes/vigil.h"

#include "base/clock.h"
#include "cli/signals/signals.h"
#include "sampler/proc/family.h"

#include <unistd.h>

#define NAP (250 * MILLISECOND)
#define SEARCH_THRIFT 100 /* a search of /proc is followed by a pause this many times as long */

static bool identify(pid_t pid, struct watched_process *process)
{
    uint64_t leader = (uint64_t)pid;
    proc_read_status(pid, 0, "Tgid", 10, &leader);
    struct proc_stat stat = {0};
    bool exists = proc_read_stat((pid_t)leader, (pid_t)leader, &stat);
    *process = (struct watched_process){(pid_t)leader, stat.start_ticks};
    return exists;
}

void vigil_init(struct vigil *vigil, const struct sampler_options *wishes)
{
    *vigil = (struct vigil){.wishes = *wishes};
    struct watched_process process;
    for (size_t i = 0; i < wishes->pid_count; i++)
        if (identify(wishes->pids[i], &process))
            VECTOR_PUSH(&vigil->given, process);
    if (wishes->launched && identify(wishes->launched, &process))
        VECTOR_PUSH(&vigil->given, process);
}

void vigil_deinit(struct vigil *vigil)
{
    VECTOR_DEINIT(&vigil->given);
    VECTOR_DEINIT(&vigil->found);
    VECTOR_DEINIT(&vigil->pids);
}

/* Over a week, a pid can come to mean another process. */
static bool lives(const struct watched_process *process)
{
    return proc_is_process(process->pid, process->start_ticks) && proc_live_thread(process->pid);
}

static bool searches(const struct vigil *vigil)
{
    return vigil->wishes.name || vigil->wishes.job;
}

static bool finds_one(struct vigil *vigil)
{
    while (vigil->found.count && !lives(&vigil->found.items[vigil->found.count - 1]))
        vigil->found.count--;
    if (vigil->found.count || !searches(vigil))
        return vigil->found.count;
    pid_list pids = {0};
    family_find_wanted(vigil->wishes.name, vigil->wishes.job, &pids);
    struct watched_process process;
    VECTOR_FOR_EACH (pid, &pids)
        if (identify(*pid, &process))
            VECTOR_PUSH(&vigil->found, process);
    VECTOR_DEINIT(&pids);
    return vigil->found.count;
}

bool vigil_has_target(struct vigil *vigil)
{
    vigil->pids.count = 0;
    VECTOR_FOR_EACH (process, &vigil->given)
        if (lives(process))
            VECTOR_PUSH(&vigil->pids, process->pid);
    vigil->wishes.pids = vigil->pids.items;
    vigil->wishes.pid_count = vigil->pids.count;
    return vigil->pids.count || finds_one(vigil);
}

/* A signal cuts it short. */
static void nap(int64_t length_ns, int64_t until_ns)
{
    int64_t left_ns = until_ns - clock_now();
    struct timespec length = clock_timespec(left_ns < length_ns ? left_ns : length_ns);
    if (left_ns > 0 && !signals_interruption())
        nanosleep(&length, NULL);
}

bool vigil_await_target(struct vigil *vigil, int64_t until_ns)
{
    while (!signals_interruption()) {
        int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
        if (vigil_has_target(vigil))
            return true;
        if (!searches(vigil) || clock_now() >= until_ns)
            break;
        nap(NAP / 5 + SEARCH_THRIFT * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns), until_ns);
    }
    return false;
}

void vigil_let_settle(const struct vigil *vigil, int64_t age_ns)
{
    int64_t youngest_ns = 0;
    VECTOR_FOR_EACH (process, &vigil->found) {
        int64_t start_ns = (int64_t)process->start_ticks * (SECOND / sysconf(_SC_CLK_TCK));
        youngest_ns = start_ns > youngest_ns ? start_ns : youngest_ns;
    }
    nap(age_ns, clock_now() + youngest_ns + age_ns - clock_read(CLOCK_BOOTTIME));
}

bool vigil_sleep(struct vigil *vigil, int64_t until_ns, int64_t grace_ns)
{
    do {
        nap(NAP, until_ns);
        if (!vigil_await_target(vigil, clock_now() + grace_ns))
            return false;
    } while (clock_now() < until_ns);
    return true;
}
