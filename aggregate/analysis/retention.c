#include "aggregate/analysis/retention.h"

#include "base/digest.h"
#include "base/quota.h"

#include <inttypes.h>

#define WHOLE_BUDGET (12 << 20) /* bytes: 20,000 stacks of 25 frames */
#define ABRIDGED_BUDGET (1 << 20)
#define VIEW_OVERHEAD 256 /* bytes that a view spends on each stack, at the least */
#define COUNTERS 32768

struct stack_status {
    uint64_t serial, digest;
    bool kept;
    struct site *site; /* of an abridged stack that is kept */
};

/* Boyer and Moore's majority vote, among the stacks whose digests share the counter. */
struct hit_counter {
    uint32_t tag, hits;
};

void retention_deinit(struct retention *retention)
{
    VECTOR_FOR_EACH (status, &retention->statuses)
        free(status->site);
    VECTOR_DEINIT(&retention->statuses);
    free(retention->counters);
}

/* The digest is of ids, not pointers, so that a recording gives the same report each time. */
static struct stack_status *status_of(struct retention *retention, const struct stack *stack)
{
    struct stack_status *status = VECTOR_AT(&retention->statuses, stack->id);
    if (status->serial == stack->serial)
        return status;
    *status = (struct stack_status){stack->serial, .digest = digest_word(DIGEST_START, stack->end)};
    for (uint32_t i = 0; i < stack->depth; i++)
        status->digest = digest_word(status->digest, stack->frames[i]->id);
    return status;
}

/* Counts a hit. The result is never more than the true number, unless two tags are equal. */
static uint32_t count_hit(struct retention *retention, uint64_t digest)
{
    if (!retention->counters)
        retention->counters = xcalloc(COUNTERS, sizeof *retention->counters);
    struct hit_counter *counter = &retention->counters[digest % COUNTERS];
    uint32_t tag = digest >> 32;
    if (counter->tag != tag && counter->hits && --counter->hits)
        return 0;
    counter->tag = tag;
    return ++counter->hits;
}

/* Whether the stack is kept from now on. `spent` is the part of `budget` that is used up. */
static bool try_keep(struct retention *retention, const struct stack *stack, size_t *spent,
                     size_t budget, bool always)
{
    struct stack_status *status = status_of(retention, stack);
    if (!status->kept && (always || *spent < budget ||
                          quota_admits(budget, *spent, count_hit(retention, status->digest)))) {
        status->kept = true;
        *spent += stack_size(stack) + VIEW_OVERHEAD;
        stack_hold(stack);
    }
    return status->kept;
}

/* The first `depth` frames, beneath the frame that stands for the rest. */
static const struct stack *abridge(struct retention *retention, const struct stack *stack,
                                   uint32_t depth)
{
    static const struct frame rest = {.function = RARE_STACKS};
    AUTO_FREE const struct frame **frames = xcalloc(depth + 1, sizeof(void *));
    for (uint32_t i = 0; i < depth; i++)
        frames[i] = stack->frames[i];
    frames[depth] = catalog_intern_frame(retention->catalog, &rest);
    return stack_cache_get(&retention->catalog->stacks, frames, depth + 1, STACK_ABRIDGED);
}

/* Only what holds for all the stacks that were abridged to this one. */
static const struct site *abridged_site(struct retention *retention, const struct stack *abridged,
                                        const struct site *site)
{
    struct stack_status *status = status_of(retention, abridged);
    if (!status->site) {
        status->site = xmemdup(site, sizeof *site);
        status->site->caller = status->site->entry = NULL;
    }
    if (status->site->mpi != site->mpi)
        status->site->mpi = NULL;
    if (status->site->communication != site->communication)
        status->site->communication = NULL;
    if (status->site->gpu != site->gpu)
        status->site->gpu = NULL;
    if (status->site->loading != site->loading)
        status->site->loading = LOADING_NONE;
    if (status->site->call != site->call)
        status->site->call = status->site->runtime = NULL;
    return status->site;
}

struct retained retention_add(struct retention *retention, const struct stack *stack,
                              const struct site *site, bool always)
{
    retention->samples++;
    if (!stack || try_keep(retention, stack, &retention->whole_bytes, WHOLE_BUDGET, always))
        return (struct retained){stack, site};
    retention->abridged_samples++;
    size_t *spent = &retention->abridged_bytes;
    if (site->index + 1 < stack->depth) {
        const struct stack *abridged = abridge(retention, stack, site->index + 1);
        if (try_keep(retention, abridged, spent, ABRIDGED_BUDGET, false))
            return (struct retained){abridged, abridged_site(retention, abridged, site)};
    }
    const struct stack *bare = abridge(retention, stack, 0);
    try_keep(retention, bare, spent, ABRIDGED_BUDGET, true);
    return (struct retained){bare, NULL};
}

void retention_warn(const struct retention *retention, struct warnings *warnings)
{
    if (retention->abridged_samples)
        warnings_add(warnings,
                     "there are too many different stacks to list: %" PRIu64 " of %" PRIu64
                     " samples are under " RARE_STACKS ", without their callers, and a stack that "
                     "came late may have its first samples there. Categories, sites and functions "
                     "are exact. A recording has every stack: read a part of it with --from, --to, "
                     "--thread or --within",
                     retention->abridged_samples, retention->samples);
}
