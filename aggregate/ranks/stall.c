#include "aggregate/ranks/stall.h"

#include "base/clock.h"
#include "base/stack_cache.h"

#include <math.h>
#include <string.h>

#define MOST_STALLS 8
#define PAST_STALLS 3
/* A hung rank's heartbeats and idle helpers stay below these, in a second or any longer time. */
#define LEAST_BYTES_A_SECOND (256 << 10)
#define LEAST_CHILD_MS_A_SECOND 25
#define LEAST_AWAITED_BYTES 4096 /* in all, if I/O is what it waits for */

#define STICKY_EXCUSES (EXCUSE_POLLS | EXCUSE_REPEATS)

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

bool stall_is_same_wait(const struct stall *stall, uint64_t places, uint32_t callers)
{
    return stall->shots && stall->places == places &&
           (!stall->callers || !callers || stall->callers == callers);
}

bool stall_is_repeated(const struct stall *stall, uint64_t places, bool ends_by_itself)
{
    return stall->shots && stall->places == places && stall->state == STALL_ASLEEP &&
           (stall->sleep_s || stall->times_out) && ends_by_itself;
}

bool work_totals_differ(const struct work_totals *before, const struct work_totals *after,
                        unsigned excuses)
{
    if (!before->read_ns || after->read_ns <= before->read_ns)
        return false;
    double seconds = fmax((double)(after->read_ns - before->read_ns) / SECOND, 1);
    double bytes = (double)after->io_bytes - (double)before->io_bytes;
    if (bytes >= (excuses & (EXCUSE_IO | EXCUSE_OUTSIDE) ? LEAST_AWAITED_BYTES
                                                         : LEAST_BYTES_A_SECOND * seconds))
        return true;
    /* Samplers that were given other processes leave other descendants out. */
    return before->children == after->children && after->children != CHILDREN_UNKNOWN &&
           (int32_t)(after->children_ms - before->children_ms) >= LEAST_CHILD_MS_A_SECOND * seconds;
}

/* Leaves it only what comes after some progress. */
static void cut(struct stall *stall, int64_t moved_ns)
{
    stall->moved_ns = later(stall->moved_ns, moved_ns);
    if (moved_ns <= stall->since_ns)
        return;
    double kept = (double)(stall->last_ns - moved_ns) / (double)(stall->last_ns - stall->since_ns);
    stall->shots = (uint32_t)ceil(kept * stall->shots);
    stall->doubts = (uint32_t)ceil(kept * stall->doubts);
    stall->since_ns = moved_ns;
}

static bool continues(const struct stall *older, const struct stall *newer)
{
    return newer->shots && newer->moved_ns <= older->since_ns &&
           (stall_is_same_wait(older, newer->places, newer->callers) ||
            stall_is_repeated(older, newer->places, newer->sleep_s || newer->times_out)) &&
           !work_totals_differ(&older->totals, &newer->totals, newer->excuses);
}

static void absorb(struct stall *newer, const struct stall *older)
{
    if (!stall_is_same_wait(older, newer->places, newer->callers))
        newer->excuses |= EXCUSE_REPEATS;
    newer->since_ns = older->since_ns < newer->since_ns ? older->since_ns : newer->since_ns;
    newer->callers = newer->callers ? newer->callers : older->callers;
    newer->shots += older->shots < UINT32_MAX - newer->shots ? older->shots : 0;
    newer->doubts += older->doubts;
    newer->uncounted &= older->uncounted;
    newer->excuses |= older->excuses & STICKY_EXCUSES;
    newer->sleep_s = older->sleep_s > newer->sleep_s ? older->sleep_s : newer->sleep_s;
    if (older->totals.read_ns > newer->totals.read_ns)
        newer->totals = older->totals;
    cut(newer, older->moved_ns);
}

static int by_end(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    if (a->last_ns != b->last_ns)
        return a->last_ns < b->last_ns ? -1 : 1;
    return (a->shots < b->shots) - (a->shots > b->shots);
}

size_t stalls_join(struct stall *stalls, size_t count)
{
    if (count < 2)
        return count;
    qsort(stalls, count, sizeof *stalls, by_end);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct stall stall = stalls[i];
        while (kept && continues(&stalls[kept - 1], &stall))
            absorb(&stall, &stalls[--kept]);
        if (kept)
            cut(&stall, stalls[kept - 1].last_ns);
        stalls[kept++] = stall;
    }
    return kept;
}

static void drop_shortest(struct stall *stalls, size_t count)
{
    size_t shortest = 0;
    for (size_t i = 1; i + 1 < count; i++)
        if (stalls[i].last_ns - stalls[i].since_ns <
            stalls[shortest].last_ns - stalls[shortest].since_ns)
            shortest = i;
    memmove(&stalls[shortest], &stalls[shortest + 1], (count - shortest - 1) * sizeof *stalls);
}

static void compact(struct stall_list *list)
{
    struct stall_list joined = {.items = xmemdup(list->items, list->count * sizeof *list->items)};
    joined.count = stalls_join(joined.items, list->count);
    while (joined.count > PAST_STALLS + 1)
        drop_shortest(joined.items, joined.count--);
    for (size_t i = 0; i < joined.count; i++)
        stack_hold(joined.items[i].stack);
    stall_list_deinit(list);
    *list = joined;
}

void stall_list_add(struct stall_list *list, const struct stall *stall)
{
    if (list->count == MOST_STALLS)
        compact(list);
    list->items = xreallocarray(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = *stall;
    stack_hold(stall->stack);
}

void stall_list_deinit(struct stall_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        stack_release(list->items[i].stack);
    free(list->items);
    *list = (struct stall_list){0};
}
