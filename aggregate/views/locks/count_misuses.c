#include "aggregate/views/locks/count_misuses.h"

#include "aggregate/views/locks/count_totals.h"
#include "aggregate/views/locks/label.h"
#include "base/text.h"

#include <inttypes.h>

#define WARNINGS_GIVEN 5

static const char *const kind_names[] = {
    [MISUSE_NOT_OWNER] = "not-owner",
    [MISUSE_NOT_HELD] = "not-held",
    [MISUSE_ORDER] = "order",
};

/* Nothing tells the library when a std::mutex on the heap or a stack makes way for another. */
static bool keeps_identity(const struct kept_lock *lock)
{
    return lock->facts.initialized || lock->facts.home.kind == HOME_STATIC;
}

static bool is_certain(const struct kept_misuse *misuse)
{
    return misuse->kind != MISUSE_ORDER ||
           (keeps_identity(misuse->lock) && keeps_identity(misuse->other));
}

static char *name_of(const struct kept_lock *lock)
{
    char *name = lock ? count_lock_name(lock) : NULL;
    return name || !lock ? name : xstrdup("a lock");
}

static char *site_text(const struct kept_misuse *misuse, size_t index)
{
    struct place place = count_place(&misuse->sites[index]);
    return lock_place_text(&place);
}

static char *thread_text(int32_t tid)
{
    return tid ? xasprintf("thread %d", tid) : xstrdup("a thread");
}

static char *describe_order(const struct kept_misuse *misuse, const char *lock, const char *other)
{
    char *text = xasprintf("%s and %s were taken in both orders, which can deadlock:", lock, other);
    for (size_t i = 0; i < 2; i++) {
        AUTO_FREE char *thread = thread_text(misuse->tids[i]);
        AUTO_FREE char *held = site_text(misuse, 2 * i);
        AUTO_FREE char *then = site_text(misuse, 2 * i + 1);
        AUTO_FREE char *part = xasprintf("%s took %s in %s and then %s in %s", thread,
                                         i ? other : lock, held, i ? lock : other, then);
        text_append(&text, i ? "; " : " ", part);
    }
    text_append(&text, ". ",
                is_certain(misuse) ? "Take them in one order"
                                   : "This is uncertain: their memory may have been used for other "
                                     "locks in between");
    return text;
}

static char *describe_unlock(const struct kept_misuse *misuse, const char *lock, uint64_t times)
{
    AUTO_FREE char *thread = thread_text(misuse->tids[1]);
    AUTO_FREE char *site = site_text(misuse, 1);
    AUTO_FREE char *owner = thread_text(misuse->tids[0]);
    AUTO_FREE char *taken = site_text(misuse, 0);
    AUTO_FREE char *state = misuse->kind == MISUSE_NOT_HELD ? xstrdup("it was not locked")
                            : misuse->sites[0].frame
                                ? xasprintf("%s had locked it, in %s", owner, taken)
                                : xstrdup("others held it");
    return xasprintf("%s was unlocked by %s, which is not its owner, in %s: %s (%" PRIu64
                     " time%s)",
                     lock, thread, site, state, times, times == 1 ? "" : "s");
}

static struct cell site_cell(const struct kept_misuse *misuse, size_t index)
{
    return misuse->sites[index].frame ? PLACE_CELL(count_place(&misuse->sites[index])) : NO_CELL;
}

static struct cell id_cell(int32_t id)
{
    return id ? COUNT_CELL(id) : NO_CELL;
}

/* Stacks that differ only above their sites are one case. */
struct merged_misuse {
    const struct kept_misuse *first;
    uint64_t times;
};

static void merge(const struct lock_counts *counts, struct table *merged)
{
    /* What is certain comes first. */
    for (int certain = 1; certain >= 0; certain--) {
        VECTOR_FOR_EACH (misuse, &counts->misuses) {
            if (is_certain(misuse) != certain)
                continue;
            struct {
                uint64_t kind;
                struct site_key sites[ARRAY_LENGTH(misuse->sites)];
            } key = {.kind = misuse->kind};
            for (size_t i = 0; i < ARRAY_LENGTH(key.sites); i++)
                key.sites[i] = count_site_key(&misuse->sites[i]);
            struct merged_misuse *entry = table_get(merged, &key, sizeof key, sizeof *entry, NULL);
            entry->first = entry->first ? entry->first : misuse;
            entry->times += misuse->times;
        }
    }
}

void misuses_add(const struct lock_counts *counts, struct view_result *result)
{
    static const struct column columns[] = {
        {.key = "kind"},         {.key = "text"},         {.key = "certain"}, {.key = "lock"},
        {.key = "other_lock"},   {.key = "pid"},          {.key = "held"},    {.key = "then"},
        {.key = "reverse_held"}, {.key = "reverse_then"}, {.key = "tid"},     {.key = "other_tid"},
        {.key = "times"},
    };
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "lock_misuses", NULL, columns);
    struct table merged = {0};
    merge(counts, &merged);
    TABLE_FOR_EACH (const struct merged_misuse, entry, &merged) {
        const struct kept_misuse *misuse = entry->first;
        bool order = misuse->kind == MISUSE_ORDER;
        AUTO_FREE char *lock = name_of(misuse->lock);
        AUTO_FREE char *other = name_of(misuse->other);
        AUTO_FREE char *text = order ? describe_order(misuse, lock, other)
                                     : describe_unlock(misuse, lock, entry->times);
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL(kind_names[misuse->kind]), TEXT_CELL(text),
                           FLAG_CELL(is_certain(misuse)), TEXT_CELL(lock), TEXT_CELL(other),
                           id_cell(misuse->lock->facts.pid), site_cell(misuse, 0),
                           site_cell(misuse, 1), site_cell(misuse, 2), site_cell(misuse, 3),
                           id_cell(misuse->tids[0]), id_cell(misuse->tids[1]),
                           order ? NO_CELL : COUNT_CELL(entry->times));
        if (table->rows.count <= WARNINGS_GIVEN)
            warnings_add(&result->warnings, "%s", text);
    }
    if (table->rows.count > WARNINGS_GIVEN)
        warnings_add(&result->warnings, "%zu more misuses of locks are in -f json and -f csv",
                     table->rows.count - WARNINGS_GIVEN);
    table_deinit(&merged);
}
