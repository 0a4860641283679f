#include "sampler/capture/audit.h"

#include "base/clock.h"

#define RECOUNTS 2
#define RECOUNT_WORTH 8 /* dormant tasks that it must spare for each active one */

static bool is_balanced(const struct target *target)
{
    return target->booked &&
           target->rest_ns == target->dormant_ns + target->woken_ns + target->departed_ns;
}

/* Other lookouts may be busy with these tasks, so a fresh count opens files of its own. */
static uint64_t active_time(const struct target *target, bool fresh)
{
    uint64_t sum = 0;
    VECTOR_FOR_EACH (task, &target->active) {
        char text[80];
        struct proc_schedstat schedstat;
        bool read = fresh && proc_read(target->pid, (*task)->tid, "schedstat", text, sizeof text) &&
                    parse_schedstat(text, &schedstat);
        sum += read ? schedstat.cpu_ns : (*task)->booked_ns;
    }
    return sum;
}

/* An active thread that has moved since it was looked at upsets the books as well. */
static void recount(struct target *target)
{
    uint64_t before = active_time(target, true);
    for (int i = 0; i < RECOUNTS; i++) {
        uint64_t clock = (uint64_t)clock_read(target->clock), after = active_time(target, true);
        target->rest_ns = clock - after;
        if (after == before)
            return;
        before = after;
    }
}

bool audit_all_runnable_seen(int load, size_t seen)
{
    char text[128];
    uint64_t runnable;
    return proc_reread(load, text, sizeof text) && parse_runnable(text, &runnable) &&
           runnable == seen;
}

void audit_begin(struct target *target, bool trusted)
{
    uint64_t active = active_time(target, false);
    target->booked = active || target->dormant_ns;
    target->rest_ns = (uint64_t)clock_read(target->clock) - active;
    if (trusted && !is_balanced(target) &&
        target->dormant.count > RECOUNT_WORTH * (target->active.count + 1))
        recount(target);
    if (trusted && is_balanced(target))
        return;
    target->unsearched = (long)target->dormant.count;
    target->unlisted = true;
}

struct task *audit_next_suspect(struct target *target, bool trusted)
{
    if (target->unsearched <= 0)
        return NULL;
    if (trusted && is_balanced(target)) {
        target->unsearched = 0;
        target->unlisted = false;
        return NULL;
    }
    long left = --target->unsearched;
    return left >= 0 ? target->dormant.items[left] : NULL;
}

bool audit_claim_listing(struct target *target)
{
    return target->unlisted && atomic_exchange(&target->unlisted, false);
}

void audit_close(struct target *target)
{
    target->departed_ns = target->rest_ns - target->dormant_ns - target->woken_ns;
    target->woken_ns = 0;
    VECTOR_FOR_EACH (task, &target->newborn)
        target->departed_ns -= (*task)->booked_ns;
}
