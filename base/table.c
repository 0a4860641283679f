#include "base/table.h"

#include "base/digest.h"

#include <stdalign.h>
#include <string.h>

#define uthash_fatal(message) memory_exhausted()
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)digest_bytes((size), (key), (size)))
#include <uthash.h>

/* Each link of a chain is a cache miss in a large table, and uthash lets them grow to 10. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

/* One allocation: this header, the value, then the key. */
struct table_entry {
    UT_hash_handle hh;
    alignas(max_align_t) char value[];
};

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
    void *found = table_find(table, key, key_size);
    if (added)
        *added = !found;
    if (found)
        return found;
    size_t key_offset = (value_size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    struct table_entry *entry = xcalloc(1, sizeof *entry + key_offset + key_size + 1);
    char *copy = memcpy(entry->value + key_offset, key, key_size);
    HASH_ADD_KEYPTR(hh, table->entries, copy, key_size, entry);
    return entry->value;
}

void table_remove(struct table *table, void *value)
{
    struct table_entry *entry = entry_of(value);
    HASH_DEL(table->entries, entry);
    free(entry);
}

void table_deinit(struct table *table)
{
    struct table_entry *entry = table->entries;
    HASH_CLEAR(hh, table->entries);
    while (entry) {
        struct table_entry *next = entry->hh.next;
        free(entry);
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
