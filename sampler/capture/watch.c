#include "sampler/capture/watch.h"

#include "base/vector.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#define MOST_WATCHED 1024 /* IOV_MAX */
#define MOST_UNPINNED 12  /* each costs a shot a fraction of a microsecond */
#define SHOTS_REMEMBERED 500

/* A request is one word: user addresses have 56 bits, sizes are whole words, and tags are few. */
#define REQUEST_SIZE_SHIFT 56
#define REQUEST_TAG_SHIFT 60

struct entry {
    struct glimpse latest;
    bool reported;
    unsigned pins;
    uint64_t wanted; /* in this shot last */
};

void watch_deinit(struct watch *watch)
{
    table_deinit(&watch->entries);
}

static struct entry *want(struct watch *watch, struct watch_spot spot)
{
    uint64_t address = spot.address;
    if (table_count(&watch->entries) >= MOST_WATCHED &&
        !table_find(&watch->entries, &address, sizeof address))
        return NULL;
    struct entry *entry = table_get(&watch->entries, &address, sizeof address, sizeof *entry, NULL);
    if (entry->latest.spot.tag != spot.tag)
        entry->reported = false;
    entry->latest.spot = spot;
    entry->latest.ended = false;
    entry->wanted = watch->shots;
    return entry;
}

bool watch_pin(struct watch *watch, struct watch_spot spot)
{
    struct entry *entry = want(watch, spot);
    if (entry)
        entry->pins++;
    return entry;
}

void watch_unpin(struct watch *watch, uint64_t address)
{
    struct entry *entry = table_find(&watch->entries, &address, sizeof address);
    entry->pins--;
    entry->wanted = watch->shots;
}

void watch_request(struct watch *watch, struct watch_spot spot)
{
    uint64_t request = spot.address | (uint64_t)(spot.size / 4) << REQUEST_SIZE_SHIFT |
                       (uint64_t)spot.tag << REQUEST_TAG_SHIFT;
    for (size_t i = 0; i < WATCH_REQUESTS; i++) {
        if (!watch->requests[i])
            watch->requests[i] = request;
        else if (watch->requests[i] != request)
            continue;
        return;
    }
}

static void take_requests(struct watch *watch)
{
    for (size_t i = 0; i < WATCH_REQUESTS; i++) {
        uint64_t request = watch->requests[i] ? atomic_exchange(&watch->requests[i], 0) : 0;
        if (request)
            want(watch, (struct watch_spot){request, (request >> REQUEST_SIZE_SHIFT & 15) * 4,
                                            request >> REQUEST_TAG_SHIFT});
    }
}

static int compare_latest_first(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    return a->wanted > b->wanted ? -1 : a->wanted < b->wanted;
}

static void report(struct glimpses *changes, struct entry *entry)
{
    changes->items[changes->count++] = entry->latest;
    entry->reported = !entry->latest.ended;
}

static void end(struct glimpses *changes, struct entry *entry)
{
    entry->latest.ended = true;
    if (entry->reported)
        report(changes, entry);
}

static void forget(struct watch *watch, struct glimpses *changes)
{
    struct entry *unpinned[MOST_WATCHED];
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
            end(changes, entry);
            table_remove(&watch->entries, entry);
        }
    }
}

/* Returns how many bytes came before the first spot that is no longer mapped. */
static size_t read_spots(const struct watch *watch, pid_t pid, const struct iovec *spots,
                         size_t count, uint8_t *bytes)
{
    struct iovec here = {bytes, count * WATCH_SIZE};
    ssize_t size = process_vm_readv(pid, &here, 1, spots, count, 0);
    if (size < 0 && errno == ESRCH && watch->reader)
        size = process_vm_readv(watch->reader, &here, 1, spots, count, 0);
    return size < 0 ? 0 : (size_t)size;
}

static void read_entries(struct watch *watch, pid_t pid, struct glimpses *changes)
{
    size_t count = 0, room = table_count(&watch->entries);
    AUTO_FREE struct iovec *spots = xcalloc(room + 1, sizeof *spots + WATCH_SIZE);
    uint8_t *bytes = (uint8_t *)(spots + room);
    TABLE_FOR_EACH (struct entry, entry, &watch->entries)
        if (!entry->latest.ended)
            spots[count++] = (struct iovec){(void *)(uintptr_t)entry->latest.spot.address,
                                            entry->latest.spot.size};
    size_t next = 0, at = 0, got = 0;
    bool exhausted = true;
    TABLE_FOR_EACH (struct entry, entry, &watch->entries) {
        if (entry->latest.ended)
            continue;
        if (exhausted) {
            got = read_spots(watch, pid, spots + next, count - next, bytes);
            at = 0;
        }
        size_t size = spots[next++].iov_len;
        exhausted = at + size > got;
        if (exhausted) {
            end(changes, entry);
        } else if (!entry->reported || memcmp(entry->latest.bytes, bytes + at, size) != 0) {
            memcpy(entry->latest.bytes, bytes + at, size);
            report(changes, entry);
        }
        at += size;
    }
}

struct glimpses *watch_read(struct watch *watch, pid_t pid)
{
    take_requests(watch);
    size_t count = table_count(&watch->entries);
    if (!count)
        return NULL;
    watch->shots++;
    struct glimpses *changes = xmalloc(sizeof *changes + count * sizeof *changes->items);
    *changes = (struct glimpses){0};
    forget(watch, changes);
    read_entries(watch, pid, changes);
    if (changes->count)
        return changes;
    free(changes);
    return NULL;
}
