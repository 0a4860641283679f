#include "sampler/capture/clock_check.h"

#include "base/clock.h"
#include "sampler/capture/thread.h"

#define RECOUNTS 2
#define RECOUNT_WORTH 8 /* dormant threads that it must spare for each active one */

static bool sums_agree(const struct clock_check *check)
{
    return check->has_times &&
           check->rest_ns == check->dormant_ns + check->woken_ns + check->ended_ns;
}

/* Other workers may be busy with these threads, so a fresh count opens files of its own. */
static uint64_t active_time(const struct sampled_process *process, bool fresh)
{
    uint64_t sum = 0;
    VECTOR_FOR_EACH (thread, &process->active) {
        char text[80];
        struct proc_schedstat schedstat;
        bool read = fresh &&
                    proc_read(process->pid, (*thread)->tid, "schedstat", text, sizeof text) &&
                    parse_schedstat(text, &schedstat);
        sum += read ? schedstat.cpu_ns : (*thread)->clock.cpu_ns;
    }
    return sum;
}

/* An active thread that has moved since it was read upsets the sums as well. */
static void recount(struct sampled_process *process)
{
    struct clock_check *check = &process->clock_check;
    uint64_t before = active_time(process, true);
    for (int i = 0; i < RECOUNTS; i++) {
        uint64_t clock = (uint64_t)clock_read(check->clock), after = active_time(process, true);
        check->rest_ns = clock - after;
        if (after == before)
            return;
        before = after;
    }
}

void clock_check_note_read(struct sampled_thread *thread, uint64_t cpu_ns)
{
    if (thread->clock.dormant)
        thread->process->clock_check.woken_ns += cpu_ns - thread->clock.cpu_ns;
    thread->clock.cpu_ns = cpu_ns;
}

void clock_check_begin(struct sampled_process *process, bool trusted)
{
    struct clock_check *check = &process->clock_check;
    uint64_t active = active_time(process, false);
    check->has_times = active || check->dormant_ns;
    check->rest_ns = (uint64_t)clock_read(check->clock) - active;
    if (trusted && !sums_agree(check) &&
        process->dormant.count > RECOUNT_WORTH * (process->active.count + 1))
        recount(process);
    if (trusted && sums_agree(check))
        return;
    check->searched = true;
    check->unsearched = (long)process->dormant.count;
    check->unlisted = true;
}

bool clock_check_has_work(const struct clock_check *check)
{
    return check->unsearched > 0 || check->unlisted;
}

struct sampled_thread *clock_check_next(struct sampled_process *process, bool trusted)
{
    struct clock_check *check = &process->clock_check;
    if (check->unsearched <= 0)
        return NULL;
    if (trusted && sums_agree(check)) {
        check->unsearched = 0;
        check->unlisted = false;
        return NULL;
    }
    long left = --check->unsearched;
    return left >= 0 ? process->dormant.items[left] : NULL;
}

bool clock_check_claim_listing(struct clock_check *check)
{
    return check->unlisted && atomic_exchange(&check->unlisted, false);
}

bool clock_check_end(struct sampled_process *process)
{
    struct clock_check *check = &process->clock_check;
    check->dormant_ns += atomic_exchange(&check->woken_ns, 0);
    check->ended_ns = check->rest_ns - check->dormant_ns;
    VECTOR_FOR_EACH (thread, &process->new)
        check->ended_ns -= (*thread)->clock.cpu_ns;
    bool searched = check->searched;
    check->searched = false;
    return searched;
}

void clock_check_note_dormant(struct sampled_thread *thread)
{
    thread->clock.dormant = true;
    thread->process->clock_check.dormant_ns += thread->clock.cpu_ns;
}

void clock_check_note_active(struct sampled_thread *thread)
{
    thread->clock.dormant = false;
    thread->process->clock_check.dormant_ns -= thread->clock.cpu_ns;
}

void clock_check_note_ended(struct sampled_thread *thread)
{
    thread->process->clock_check.ended_ns += thread->clock.cpu_ns;
}
