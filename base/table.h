/* A hash table from byte strings to values of one size, which keeps the order of insertion. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

/* A zeroed table is empty. Keys are copied; values never move. Zero the padding of struct keys. */
struct table {
    struct table_entry *entries;
};

void *table_find(const struct table *table, const void *key, size_t key_size);
/* Finds the value, or adds a zeroed one. `added` may be NULL. */
NEVER_NULL void *table_get(struct table *table, const void *key, size_t key_size, size_t value_size,
                           bool *added);
void table_remove(struct table *table, void *value);
void table_deinit(struct table *table);

size_t table_count(const struct table *table);
void *table_first(const struct table *table);
void *table_next(const void *value);
/* The table's copy of the key, aligned for any type and followed by a zero byte. */
const void *table_key(const void *value);

/* The one copy of `text` in a table of strings, valid until table_deinit. NULL stays NULL. */
const char *table_intern(struct table *strings, const char *text);

/* `value` points to each value in turn, and may be removed in the loop's body. */
#define TABLE_FOR_EACH(type, value, table)                                           \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration cannot take them */ \
    for (type *value = table_first(table), *value##_next;                            \
         (value) && (value##_next = table_next(value), true); (value) = value##_next)
