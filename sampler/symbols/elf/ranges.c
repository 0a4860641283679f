#include "sampler/symbols/elf/ranges.h"

#define LOOK_BACK 64 /* ranges inside another, past which the outer one is not found */

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t value)
{
    if (start < end)
        VECTOR_PUSH(&ranges->list, (struct range){start, end, value});
}

void ranges_deinit(struct ranges *ranges)
{
    VECTOR_DEINIT(&ranges->list);
    ranges->sorted = 0;
}

static int compare(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

static const struct range *find_below(const struct ranges *ranges, uint64_t address, size_t index)
{
    for (size_t back = 1; back <= LOOK_BACK && back <= index; back++)
        if (address < ranges->list.items[index - back].end)
            return &ranges->list.items[index - back];
    return NULL;
}

const struct range *ranges_find(struct ranges *ranges, uint64_t address)
{
    if (ranges->sorted != ranges->list.count)
        VECTOR_SORT(&ranges->list, compare);
    ranges->sorted = ranges->list.count;
    size_t low = 0, high = ranges->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->list.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return find_below(ranges, address, low);
}

const struct range *ranges_find_next(const struct ranges *ranges, uint64_t address,
                                     const struct range *previous)
{
    return find_below(ranges, address, previous - ranges->list.items);
}
