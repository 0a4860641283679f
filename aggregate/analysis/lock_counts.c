#include "aggregate/analysis/lock_counts.h"

void lock_counts_deinit(struct lock_counts *counts)
{
    VECTOR_DEINIT(&counts->counts);
    VECTOR_DEINIT(&counts->misuses);
    table_deinit(&counts->locks);
}

static struct site site_of(struct lock_counts *counts, const struct stack *stack)
{
    if (!stack)
        return (struct site){0};
    return classifier_lock_site(counts->classifier, catalog_stack(counts->catalog, stack));
}

static const struct kept_lock *keep_lock(struct lock_counts *counts, const struct run *run,
                                         const struct counted_lock *lock)
{
    if (!lock)
        return NULL;
    uint64_t key[] = {counts->run, lock->id};
    bool added;
    struct kept_lock *kept = table_get(&counts->locks, key, sizeof key, sizeof *kept, &added);
    if (added) {
        struct table *strings = &counts->catalog->strings;
        *kept = (struct kept_lock){*lock, site_of(counts, lock->made),
                                   table_intern(strings, run->host), counts->run};
        kept->facts.made = NULL;
        kept->facts.home.name = table_intern(strings, lock->home.name);
    }
    return kept;
}

static void keep_misuse(struct lock_counts *counts, const struct run *run,
                        const struct lock_misuse *misuse)
{
    struct kept_misuse kept = {misuse->kind, keep_lock(counts, run, misuse->lock),
                               keep_lock(counts, run, misuse->other),
                               .tids = {misuse->tids[0], misuse->tids[1]}, .times = misuse->times};
    for (size_t i = 0; i < ARRAY_LENGTH(kept.sites); i++)
        kept.sites[i] = site_of(counts, misuse->stacks[i]);
    VECTOR_PUSH(&counts->misuses, kept);
}

void lock_counts_accept(struct lock_counts *counts, const struct run *run,
                        const struct event *event)
{
    if (event->type == EVENT_RUN_BEGIN) {
        counts->run++;
    } else if (event->type == EVENT_LOCK_MISUSE) {
        keep_misuse(counts, run, event->lock_misuse);
    } else if (event->type == EVENT_LOCK_COUNT) {
        const struct lock_count *count = event->lock_count;
        VECTOR_PUSH(&counts->counts, (struct kept_count){keep_lock(counts, run, count->lock),
                                                         site_of(counts, count->stack),
                                                         count->reading, count->figures});
    }
}
