#include "sampler/probes/locks/watch.h"

#include <string.h>

#define MOST_UNPINNED 12 /* each costs a shot a fraction of a microsecond */
#define SHOTS_REMEMBERED 500

struct entry {
    struct range_reading latest;
    bool reported;
    unsigned pins;
    uint64_t wanted; /* in this shot last */
};

void watch_deinit(struct watch *watch)
{
    table_deinit(&watch->entries);
    table_deinit(&watch->pins);
    VECTOR_DEINIT(&watch->changes);
}

static struct entry *want(struct watch *watch, struct watched_range range)
{
    uint64_t address = range.address;
    if (table_count(&watch->entries) >= TARGET_MAX_RANGES &&
        !table_find(&watch->entries, &address, sizeof address))
        return NULL;
    struct entry *entry = table_get(&watch->entries, &address, sizeof address, sizeof *entry, NULL);
    if (entry->latest.range.tag != range.tag)
        entry->reported = false;
    entry->latest.range = range;
    entry->latest.ended = false;
    entry->wanted = watch->shots;
    return entry;
}

void watch_pin(struct watch *watch, pid_t tid, struct watched_range range)
{
    watch_unpin(watch, tid);
    struct entry *entry = want(watch, range);
    if (!entry)
        return;
    entry->pins++;
    *(struct entry **)table_get(&watch->pins, &tid, sizeof tid, sizeof entry, NULL) = entry;
}

void watch_unpin(struct watch *watch, pid_t tid)
{
    struct entry **pinned = table_find(&watch->pins, &tid, sizeof tid);
    if (!pinned)
        return;
    (*pinned)->pins--;
    (*pinned)->wanted = watch->shots;
    table_remove(&watch->pins, pinned);
}

void watch_for_a_while(struct watch *watch, struct watched_range range)
{
    want(watch, range);
}

static int compare_latest_first(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    return a->wanted > b->wanted ? -1 : a->wanted < b->wanted;
}

static void report(struct watch *watch, struct entry *entry)
{
    VECTOR_PUSH(&watch->changes, entry->latest);
    entry->reported = !entry->latest.ended;
}

static void end(struct watch *watch, struct entry *entry)
{
    entry->latest.ended = true;
    if (entry->reported)
        report(watch, entry);
}

static void forget(struct watch *watch)
{
    struct entry *unpinned[TARGET_MAX_RANGES];
    size_t count = 0;
    TABLE_FOR_EACH (struct entry, entry, &watch->entries)
        if (!entry->pins)
            unpinned[count++] = entry;
    if (count > MOST_UNPINNED)
        qsort(unpinned, count, sizeof *unpinned, compare_latest_first);
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = unpinned[i];
        if (i >= MOST_UNPINNED || entry->latest.ended ||
            watch->shots - entry->wanted > SHOTS_REMEMBERED) {
            end(watch, entry);
            table_remove(&watch->entries, entry);
        }
    }
}

static void read_entries(struct watch *watch, const struct target_reader *target)
{
    size_t count = 0, room = table_count(&watch->entries);
    AUTO_FREE struct memory_range *ranges = xcalloc(room + 1, sizeof *ranges + WATCH_SIZE);
    uint8_t *bytes = (uint8_t *)(ranges + room);
    TABLE_FOR_EACH (struct entry, entry, &watch->entries)
        if (!entry->latest.ended)
            ranges[count++] =
                (struct memory_range){entry->latest.range.address, entry->latest.range.size};
    size_t next = 0, at = 0, got = 0;
    bool exhausted = true;
    TABLE_FOR_EACH (struct entry, entry, &watch->entries) {
        if (entry->latest.ended)
            continue;
        if (exhausted) {
            got = target_read_ranges(target, ranges + next, count - next, bytes);
            at = 0;
        }
        size_t size = ranges[next++].size;
        exhausted = at + size > got;
        if (exhausted) {
            end(watch, entry);
        } else if (!entry->reported || memcmp(entry->latest.bytes, bytes + at, size) != 0) {
            memcpy(entry->latest.bytes, bytes + at, size);
            report(watch, entry);
        }
        at += size;
    }
}

void watch_read(struct watch *watch, const struct target_reader *target)
{
    watch->changes.count = 0;
    if (!table_count(&watch->entries))
        return;
    watch->shots++;
    forget(watch);
    read_entries(watch, target);
}
