/* A typed array that grows. A zeroed one is empty; growing moves the items. */
#pragma once

#include "base/memory.h"

#define VECTOR(type)                                                                   \
    struct {                                                                           \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type cannot take them */ \
        size_t count, capacity;                                                        \
    }

/* Returns `items` with room for `wanted` of them. New room is zeroed. */
NEVER_NULL void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

NEVER_NULL static inline void *vector_reserve(void *items, size_t *capacity, size_t wanted,
                                              size_t item_size)
{
    return items && wanted <= *capacity ? items : vector_grow(items, capacity, wanted, item_size);
}

#define VECTOR_RESERVE(v, wanted) \
    ((v)->items = vector_reserve((v)->items, &(v)->capacity, (wanted), sizeof *(v)->items))

#define VECTOR_PUSH(v, ...)                     \
    do {                                        \
        VECTOR_RESERVE(v, (v)->count + 1);      \
        (v)->items[(v)->count] = (__VA_ARGS__); \
        (v)->count++;                           \
    } while (0)

/* A pointer to item `index`, for a vector used as a table by id: it grows with zeroed items. */
#define VECTOR_AT(v, index)                      \
    ({                                           \
        size_t vector_index = (index);           \
        if (vector_index >= (v)->count) {        \
            VECTOR_RESERVE(v, vector_index + 1); \
            (v)->count = vector_index + 1;       \
        }                                        \
        &(v)->items[vector_index];               \
    })

/* `item` points to each item in turn. Before GCC 11 the type of `items + 1` can be const. */
#define VECTOR_FOR_EACH(item, v)                                                                   \
    for (__typeof__(*(v)->items) *(item) = (v)->items; (item) && (item) < (v)->items + (v)->count; \
         (item)++)

#define VECTOR_SORT(v, compare) \
    ((v)->count ? qsort((v)->items, (v)->count, sizeof *(v)->items, compare) : (void)0)

#define VECTOR_DEINIT(v) (free((v)->items), (v)->items = NULL, (v)->count = (v)->capacity = 0)
