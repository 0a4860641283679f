#include "aggregate/views/locks/lock_classes.h"

#include <string.h>

/* What spinning may take of a class's time, for its locks still to be listed one by one. */
#define MOST_WITHOUT_ADDRESS 0.1
#define ROUNDING 1e-9

/* What the rows by address show of one class. */
struct class_parts {
    size_t direct_count; /* of those at a lock's own address */
    double direct_s;     /* their time, apart from what the class has counted as exact */
    const struct lock_entry *first;
    size_t count;
    size_t common; /* the length of the variable's name that they all begin with, or 0 */
};

static double time_of(const struct lock_entry *lock)
{
    return share_sums(&lock->share, BASIS_ALL).sum;
}

/* A word on a stack or the heap may be a waiter's own, unless two waited on it at once. */
static bool is_direct(const struct lock_entry *part)
{
    return !part->on_condition &&
           (part->home == HOME_STATIC || part->home == HOME_SHARED || part->peak > 1);
}

/* Of `table.lock.mutex` and `table.lock.readers`, it is `table.lock`. */
static size_t common_variable(const char *a, size_t length, const char *b)
{
    size_t same = 0;
    while (same < length && a[same] == b[same])
        same++;
    while (same && !(strchr(".+", a[same]) && strchr(".+", b[same])))
        same--;
    return same;
}

static void add_part(struct class_parts *parts, const struct lock_entry *part)
{
    if (!parts->count++) {
        parts->first = part;
        parts->common = strlen(part->name);
    }
    parts->common =
        part->variable ? common_variable(parts->first->name, parts->common, part->name) : 0;
    if (!part->exact_s && is_direct(part)) {
        parts->direct_count++;
        parts->direct_s += time_of(part);
    }
}

static struct class_parts *parts_of(struct table *classes, const struct lock_entry *lock)
{
    const void *key[] = {lock->class, lock->process};
    return table_get(classes, key, sizeof key, sizeof(struct class_parts), NULL);
}

static bool parts_suffice(const struct lock_entry *class, const struct class_parts *parts)
{
    double missing = 1 - (class->exact_s + parts->direct_s) / time_of(class);
    return missing < ROUNDING ||
           (missing < MOST_WITHOUT_ADDRESS && (class->exact_s || parts->direct_count > 1));
}

static void name_class(struct lock_entry *class, const struct class_parts *parts)
{
    const struct lock_entry *first = parts->first;
    class->located = parts->common || (parts->count == 1 && is_direct(first));
    free(class->name);
    if (!class->located) {
        class->name = class->class->name ? xstrdup(class->class->name) : NULL;
        return;
    }
    class->name = parts->common ? xstrndup(first->name, parts->common) : xstrdup(first->name);
    class->home = first->home;
    class->address = parts->count == 1 ? first->address : 0;
}

void lock_classes_rank(struct lock_stats *stats)
{
    struct table classes = {0}, shown = {0};
    TABLE_FOR_EACH (struct lock_entry, lock, &stats->locks.entries)
        if (lock->class && !lock->whole_class)
            add_part(parts_of(&classes, lock), lock);
    TABLE_FOR_EACH (struct lock_entry, lock, &stats->locks.entries) {
        if (lock->whole_class && !parts_suffice(lock, parts_of(&classes, lock))) {
            name_class(lock, parts_of(&classes, lock));
            parts_of(&shown, lock)->count = 1;
        }
    }
    tally_rank(&stats->locks);
    size_t kept = 0;
    VECTOR_FOR_EACH (entry, &stats->locks.ranked) {
        const struct lock_entry *lock = *entry;
        if (!lock->class || lock->whole_class == (parts_of(&shown, lock)->count > 0))
            stats->locks.ranked.items[kept++] = *entry;
    }
    stats->locks.ranked.count = kept;
    table_deinit(&classes);
    table_deinit(&shown);
}
