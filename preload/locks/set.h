/*
 * Finds and adds items in a SHARED_SET. No thread ever waits for another here, so a signal, a fork
 * or the death of a process at any instruction holds nobody up.
 */
#pragma once

#include "base/digest.h"
#include "base/lock_table.h"

#define MOST_PROBES 64 /* an index is at most half full, unless it was written over */

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)
#define ADD(place, value) __atomic_add_fetch(&(place), (value), __ATOMIC_RELAXED)
#define EXCHANGE_IF(place, expected, value)                                              \
    __atomic_compare_exchange_n(&(place), &(expected), (value), false, __ATOMIC_SEQ_CST, \
                                __ATOMIC_SEQ_CST)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

struct set {
    uint32_t *used, *index;
    const char *keys;
    size_t stride;
    uint32_t capacity;
};

#define SET(all)                                                                                  \
    ((struct set){&(all).used, (all).index, (const char *)&(all).items->key, sizeof *(all).items, \
                  SET_CAPACITY(all)})
#define KEY(first, second) ((struct set_key){(first), (second)})

ALWAYS_INLINE const struct set_key *set_key_of(struct set set, uint32_t id)
{
    return (const struct set_key *)(set.keys + (id & (set.capacity - 1)) * set.stride);
}

/* The slot that lists the key or else is free, whose content goes to `id`; or NULL. */
ALWAYS_INLINE uint32_t *set_probe(struct set set, struct set_key key, uint32_t *id)
{
    uint64_t hash = (key.first + key.second * UINT64_C(0x9e3779b1)) * UINT64_C(0x9e3779b97f4a7c15);
    hash >>= 64 - __builtin_ctz(2 * set.capacity);
    for (uint32_t i = 0; i < MOST_PROBES; i++) {
        uint32_t *slot = &set.index[(hash + i * (i + 1) / 2) & (2 * set.capacity - 1)];
        *id = __atomic_load_n(slot, __ATOMIC_SEQ_CST);
        const struct set_key *found = set_key_of(set, *id);
        if (!*id || (found->first == key.first && found->second == key.second))
            return slot;
    }
    *id = 0;
    return NULL;
}

ALWAYS_INLINE uint32_t set_find(struct set set, struct set_key key)
{
    uint32_t id;
    set_probe(set, key, &id);
    return id;
}

/* A zeroed item with this key, for the caller to fill in and publish; 0 if there is no room. */
static inline uint32_t set_take(struct set set, struct set_key key)
{
    if (LOAD(*set.used) >= set.capacity - 1)
        return 0;
    uint32_t id = ADD(*set.used, 1);
    if (id >= set.capacity)
        return 0;
    *(struct set_key *)set_key_of(set, id) = key;
    return id;
}

/* Lists the item, in place of `outdated` if that is there. Returns the one that is listed, or 0. */
static inline uint32_t set_publish(struct set set, uint32_t id, uint32_t outdated)
{
    uint32_t listed = 0;
    for (uint32_t *slot; id && (slot = set_probe(set, *set_key_of(set, id), &listed));) {
        if (listed && listed != outdated)
            break;
        if (EXCHANGE_IF(*slot, listed, id))
            return id;
    }
    return listed;
}

/* For an item that needs no filling in. */
static inline uint32_t set_get(struct set set, struct set_key key)
{
    uint32_t id = set_find(set, key);
    return id ? id : set_publish(set, set_take(set, key), 0);
}
