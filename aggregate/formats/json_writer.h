/* Writes JSON value by value, without building a tree first. */
#pragma once

#include "aggregate/views/view_table.h"

#include <stdio.h>

/* Start with `first` set. */
struct writer {
    FILE *out;
    unsigned depth;
    bool first;
};

/* `key` is NULL within an array. Keys are stackshot's own, and need no escapes. */
void begin_value(struct writer *writer, const char *key);
void open_value(struct writer *writer, const char *key, char bracket);
void close_value(struct writer *writer, char bracket);
void put_literal(struct writer *writer, const char *key, const char *literal);
void put_text(struct writer *writer, const char *key, const char *text);
void put_flag(struct writer *writer, const char *key, bool flag);
void put_count(struct writer *writer, const char *key, int64_t count);
void put_number(struct writer *writer, const char *key, double number);
void put_estimate(struct writer *writer, const char *key, struct estimate estimate);
void put_cell(struct writer *writer, const char *key, const struct cell *cell);
