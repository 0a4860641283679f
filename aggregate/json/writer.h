/*
 * Writes JSON value by value, for reports and recordings alike. It builds no tree: that of a large
 * job's report would take many times the memory of its sums, and recordings are written while
 * sampling.
 */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A zeroed one writes compact JSON into `text`. */
struct json_writer {
    FILE *out;         /* if set, takes the JSON in place of `text`, and no deinit is needed */
    bool indented;     /* for people: with spaces, and a line for each of the outer values */
    VECTOR(char) text; /* not terminated */
    unsigned depth;
    bool needs_comma;
};

void json_writer_deinit(struct json_writer *writer);

/* `key` is NULL outside an object. Keys are stackshot's own, and need no escapes. */
void json_begin(struct json_writer *writer, const char *key, char bracket);
void json_end(struct json_writer *writer, char bracket);
/* Follows an outermost value. Without it, several are set apart by commas, for json_put_items. */
void json_end_line(struct json_writer *writer);

void json_put_null(struct json_writer *writer, const char *key);
void json_put_bool(struct json_writer *writer, const char *key, bool flag);
void json_put_integer(struct json_writer *writer, const char *key, int64_t number);
/* To ten digits; null unless it is finite. */
void json_put_number(struct json_writer *writer, const char *key, double number);
/* With all the digits that it takes to read back the same; null unless it is finite. */
void json_put_exact(struct json_writer *writer, const char *key, double number);
/* As "0x1f", since many readers hold a number in 53 bits. */
void json_put_hex(struct json_writer *writer, const char *key, uint64_t word);
/* Null for NULL, and for what is not UTF-8. */
void json_put_text(struct json_writer *writer, const char *key, const char *text);
/* An array of the outermost values in the text of `items`, which is left empty. */
void json_put_items(struct json_writer *writer, const char *key, struct json_writer *items);

/* Drops the text past `size`, at which an outermost value began. */
void json_truncate(struct json_writer *writer, size_t size);
