/*
 * Finds the table's item for a lock. Each place in the program may make only so many locks that are
 * told apart; its later ones count as one group, so any number of them fit. Leaves errno alone.
 */
#pragma once

#include "preload/locks/process.h"

#pragma GCC visibility push(hidden)

struct known_lock {
    uint32_t id;
    bool grouped; /* then `users` is shared with any lock whose address has the same hash */
    struct table_users *users;
};

/* What a call says of a lock that may be new. */
struct lock_sighting {
    const void *address;
    enum counted_kind kind;
    uint32_t stack;
    bool process_shared; /* it may lie in shared memory */
};

struct known_lock registry_find_slowly(const struct lock_sighting *sighting);
/* For the calls that initialize and destroy a lock. */
void registry_begin(const struct lock_sighting *sighting);
void registry_end(const void *address, enum counted_kind kind);
/* For the variables of a library that has been unloaded. */
void registry_end_range(uintptr_t start, uintptr_t end);

ALWAYS_INLINE struct set_key registry_key(const void *address, enum counted_kind kind,
                                          uint32_t process_serial)
{
    return KEY((uintptr_t)address, (uint64_t)process_serial * COUNTED_KINDS + kind);
}

/* The id is 0 unless the lock has an item of its own. */
ALWAYS_INLINE struct known_lock registry_peek(const void *address, enum counted_kind kind)
{
    struct lock_table *table = this_process.table;
    uint32_t id =
        set_find(SET(table->locks), registry_key(address, kind, this_thread.process_serial));
    const struct table_lock *lock = SET_ITEM(table->locks, id);
    if (RARELY(lock->alias))
        id = lock->alias;
    if (RARELY(LOAD(lock->flags) & TABLE_LOCK_DESTROYED))
        id = 0;
    return (struct known_lock){id, false, &SET_ITEM(table->locks, id)->users};
}

struct table_count *registry_add_count(struct set_key key);

ALWAYS_INLINE struct table_count *registry_count(uint32_t lock, uint32_t stack, bool reading)
{
    struct lock_table *table = this_process.table;
    struct set_key key = KEY(lock, (uint64_t)stack << 1 | reading);
    uint32_t id = set_find(SET(table->counts), key);
    return RARELY(!id) ? registry_add_count(key) : SET_ITEM(table->counts, id);
}

#pragma GCC visibility pop
