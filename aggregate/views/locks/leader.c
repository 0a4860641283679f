#include "aggregate/views/locks/leader.h"

#include "aggregate/views/place_votes.h"
#include "base/text.h"

#include <string.h>

/* One lock of a program, of which each of its processes may have a copy. */
struct lock_group {
    VECTOR(struct lock_entry *) locks; /* the busiest first */
    double fraction, waiting_s;
};

static char *process_text(const struct lock_detail *hold)
{
    const char *name = hold->name ? hold->name : "process";
    return hold->pid ? xasprintf("%s (%d)", name, hold->pid) : xstrdup(name);
}

char *lock_holder_text(const struct lock_detail *hold)
{
    if (hold->rest)
        return xstrdup("all others");
    switch (hold->status) {
    case HOLDER_NOBODY:
        return xstrdup("nobody: it was changing hands");
    case HOLDER_READERS:
        return xstrdup("readers, which it does not name");
    case HOLDER_THREAD:
        return hold->name ? process_text(hold) : NULL;
    case HOLDER_PROCESS:
        return process_text(hold);
    case HOLDER_EXITED:
        return xstrdup("a thread that has exited");
    default:
        return xstrdup("unknown");
    }
}

static struct lock_group *group_of(struct table *groups, const struct lock_entry *lock)
{
    bool own = lock->name && lock->process;
    AUTO_FREE char *key =
        own ? xasprintf("%p %s %s", (const void *)lock->process->name, lock->kind, lock->name)
            : xasprintf("%p", (const void *)lock);
    return table_get(groups, key, strlen(key), sizeof(struct lock_group), NULL);
}

static size_t count_processes(const struct lock_group *group)
{
    struct table seen = {0};
    VECTOR_FOR_EACH (lock, &group->locks) {
        uintptr_t key = (uintptr_t)(*lock)->process;
        table_get(&seen, &key, sizeof key, 0, NULL);
    }
    size_t count = table_count(&seen);
    table_deinit(&seen);
    return count;
}

static double time_in_same(const struct lock_group *group, const struct lock_detail *like,
                           enum grain grain)
{
    double seconds = 0;
    VECTOR_FOR_EACH (lock, &group->locks) {
        VECTOR_FOR_EACH (entry, &(*lock)->holds.ranked) {
            const struct lock_detail *hold = *entry;
            if (hold->status == like->status && hold->name == like->name &&
                hold->place.function == like->place.function &&
                hold->place.call == like->place.call &&
                (grain != GRAIN_LINE ||
                 (hold->place.file == like->place.file && hold->place.line == like->place.line)))
                seconds += share_sums(&hold->share, BASIS_ALL).sum;
        }
    }
    return seconds;
}

/* By the function with the most time, and its leading line: work spreads over many lines. */
static char *describe_holder(const struct lock_group *group)
{
    const struct lock_detail *best = NULL;
    double part = 0;
    for (size_t i = 0; !best && i < group->locks.count; i++) {
        VECTOR_FOR_EACH (entry, &group->locks.items[i]->holds.ranked) {
            const struct lock_detail *hold = *entry;
            if (hold->status == HOLDER_UNKNOWN || hold->status == HOLDER_NOBODY)
                continue;
            double own = time_in_same(group, hold, GRAIN_FUNCTION) / group->waiting_s;
            if (own > part) {
                best = hold;
                part = own;
            }
        }
    }
    if (!best)
        return xstrdup("Its holder is unknown.");
    AUTO_FREE char *who = lock_holder_text(best);
    if (best->status != HOLDER_THREAD)
        return xasprintf("For %.0f%% of the waiting it was held by %s.", 100 * part, who);
    struct place site = place_with_line_share(
        best->place, part, time_in_same(group, best, GRAIN_LINE) / group->waiting_s);
    AUTO_FREE char *place = lock_place_text(&site);
    return xasprintf("For %.0f%% of the waiting its holder%s%s%s was in %s.", 100 * part,
                     who ? ", " : "", who ? who : "", who ? "," : "", place);
}

static char *describe(const struct lock_group *group)
{
    const struct lock_entry *first = group->locks.items[0];
    if (!first->located && !strcmp(first->kind, "database"))
        return xasprintf("The database's own locks lead, with %.1f%% on %s. Only the database "
                         "can tell who holds them.",
                         100 * group->fraction, first->name ? first->name : "those of one kind");
    if (!first->name)
        return NULL;
    size_t processes = count_processes(group);
    AUTO_FREE char *summed =
        processes > 1 ? xasprintf(", summed over %zu processes", processes) : xstrdup("");
    AUTO_FREE char *holder = describe_holder(group);
    return xasprintf("The leading lock is %s (%s), at %.1f%%%s. %s", first->name, first->kind,
                     100 * group->fraction, summed, holder);
}

char *leader_describe(const struct lock_stats *stats, const struct analysis *analysis)
{
    struct table groups = {0};
    const struct lock_group *leader = NULL;
    VECTOR_FOR_EACH (entry, &stats->locks.ranked) {
        struct lock_entry *lock = *entry;
        if (lock->condition)
            continue;
        struct lock_group *group = group_of(&groups, lock);
        VECTOR_PUSH(&group->locks, lock);
        group->fraction += analysis_estimate(analysis, &lock->share).fraction;
        group->waiting_s += lock->waiting_s;
        if (!leader || group->fraction > leader->fraction)
            leader = group;
    }
    char *text = leader ? describe(leader) : NULL;
    TABLE_FOR_EACH (struct lock_group, group, &groups)
        VECTOR_DEINIT(&group->locks);
    table_deinit(&groups);
    return text;
}
