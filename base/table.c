#include "base/table.h"

#include "base/digest.h"

#include <stdalign.h>
#include <string.h>

#define uthash_fatal(message) memory_exhausted()
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)digest_bytes((size), (key), (size)))
#include <uthash.h>

/*
 * The length of a chain at which uthash doubles the buckets. Each link is a cache miss in a large
 * table, so it is to do that as soon as there are more entries than buckets.
 */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH (is_crowded(table) ? 0U : 10U)

/* One allocation: the key, this header, then the value. A lookup reads only the first two. */
struct table_entry {
    UT_hash_handle hh;
    alignas(max_align_t) char value[];
};

static bool is_crowded(const struct table *table)
{
    return table_count(table) > table->entries->hh.tbl->num_buckets;
}

static void entry_free(struct table_entry *entry)
{
    free((void *)entry->hh.key);
}

static struct table_entry *entry_of(const void *value)
{
    return CONTAINER_OF(value, struct table_entry, value);
}

static void *value_of(struct table_entry *entry)
{
    return entry ? entry->value : NULL;
}

void *table_find(const struct table *table, const void *key, size_t key_size)
{
    struct table_entry *entry;
    HASH_FIND(hh, table->entries, key, key_size, entry);
    return value_of(entry);
}

void *table_get(struct table *table, const void *key, size_t key_size, size_t value_size,
                bool *added)
{
    struct table_entry *entry;
    unsigned hash;
    HASH_VALUE(key, key_size, hash);
    HASH_FIND_BYHASHVALUE(hh, table->entries, key, key_size, hash, entry);
    if (added)
        *added = !entry;
    if (entry)
        return entry->value;
    size_t key_room = (key_size + alignof(max_align_t)) & -alignof(max_align_t);
    char *copy = memcpy(xcalloc(1, key_room + sizeof *entry + value_size), key, key_size);
    entry = (struct table_entry *)(copy + key_room);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, table->entries, copy, key_size, hash, entry);
    return entry->value;
}

void table_remove(struct table *table, void *value)
{
    struct table_entry *entry = entry_of(value);
    HASH_DEL(table->entries, entry);
    entry_free(entry);
}

void table_deinit(struct table *table)
{
    struct table_entry *entry = table->entries;
    HASH_CLEAR(hh, table->entries);
    while (entry) {
        struct table_entry *next = entry->hh.next;
        entry_free(entry);
        entry = next;
    }
}

size_t table_count(const struct table *table)
{
    return HASH_COUNT(table->entries);
}

void *table_first(const struct table *table)
{
    return value_of(table->entries);
}

void *table_next(const void *value)
{
    return value_of(entry_of(value)->hh.next);
}

const void *table_key(const void *value)
{
    return entry_of(value)->hh.key;
}

const char *table_intern(struct table *strings, const char *text)
{
    return text ? table_key(table_get(strings, text, strlen(text), 0, NULL)) : NULL;
}
