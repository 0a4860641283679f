#include "base/vector.h"

#include <string.h>

#define LARGE_BYTES (1 << 20)

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    /* Zeroed room is resident, so a large vector, such as one by rank, takes little in advance. */
    size_t step = *capacity * item_size < LARGE_BYTES ? *capacity : *capacity / 8;
    size_t grown = *capacity ? *capacity + step : 4;
    if (grown < wanted)
        grown = wanted;
    char *moved = xreallocarray(items, grown, item_size);
    memset(moved + *capacity * item_size, 0, (grown - *capacity) * item_size);
    *capacity = grown;
    return moved;
}
