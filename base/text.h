/* Makes untrusted bytes into text that is safe in a terminal and valid in JSON. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

/*
 * Returns a copy that is valid UTF-8 without control characters: each offending byte becomes
 * \xNN. A copy that would pass LIMIT_TEXT bytes is cut, and ends in "...". Cleaning clean text
 * changes nothing.
 */
NEVER_NULL char *text_clean(const char *bytes);

/* As strcmp, with NULL before any text. */
int text_compare(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Only `*` is special, unlike in fnmatch: brackets and backslashes are common in names. */
bool text_matches(const char *pattern, const char *name);
/* A NULL ends the patterns. */
bool text_matches_any(const char *const *patterns, const char *name);
/* The part of a path after its last slash. */
const char *text_base_name(const char *path);
/* Adds `more` to the allocated `*text`, after `separator` unless `*text` is NULL. */
void text_append(char **text, const char *separator, const char *more);

/* "4.0 s", "12 ms", "3.5 h". The caller frees it. */
char *duration_text(double seconds);
/* "512 B", "1.5 MiB", "-20 GiB". The caller frees it. */
char *bytes_text(double bytes);
/* Reads "500ms", "30s", "10m", "2h", "7d" or bare seconds, from 0 to 3650 days. */
bool duration_parse(const char *text, int64_t *ns);
