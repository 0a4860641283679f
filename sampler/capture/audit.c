#include "sampler/capture/audit.h"

#include "base/clock.h"

static bool is_balanced(const struct target *target)
{
    return target->explained_ns && target->clock_ns == target->explained_ns + target->departed_ns;
}

void audit_begin(struct target *target, bool trusted)
{
    target->clock_ns = (uint64_t)clock_read(target->clock);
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
    target->departed_ns = target->clock_ns - target->explained_ns;
}
