/*
 * A line of JSON as a tree that costs no allocation. Merging a large job takes over twice the time
 * with Jansson alone (tests/bench/merge.py), so plain compact lines, as nearly all are, are scanned
 * here. Jansson parses, and judges, all others.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum value_type {
    VALUE_NULL,
    VALUE_FALSE,
    VALUE_TRUE,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_TEXT,
    VALUE_ARRAY,
    VALUE_OBJECT,
};

struct value {
    enum value_type type;
    uint32_t count;  /* of items */
    const char *key; /* in an object */
    union {
        int64_t integer;
        double real;
        const char *text;
        const struct value *items;
    };
};

struct value_parser *value_parser_create(void);
void value_parser_destroy(struct value_parser *parser);
/* The value lasts until the next call. */
MUST_CHECK struct error *value_parse(struct value_parser *parser, const char *text, size_t size,
                                     const struct value **value);

/* All of these take NULL, and give NULL or 0 for a value of another type. */
const struct value *value_member(const struct value *object, const char *key);

static inline bool value_is(const struct value *value, enum value_type type)
{
    return value && value->type == type;
}

static inline size_t value_length(const struct value *array)
{
    return value_is(array, VALUE_ARRAY) ? array->count : 0;
}

static inline const struct value *value_item(const struct value *array, size_t index)
{
    return index < value_length(array) ? &array->items[index] : NULL;
}

static inline int64_t value_integer(const struct value *value)
{
    return value_is(value, VALUE_INTEGER) ? value->integer : 0;
}

static inline const char *value_text(const struct value *value)
{
    return value_is(value, VALUE_TEXT) ? value->text : NULL;
}
