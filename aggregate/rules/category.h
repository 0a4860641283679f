/* The five categories that every readable sample falls into. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum category {
    CATEGORY_LOCK,
    CATEGORY_SPIN,
    CATEGORY_SYSCALL,
    CATEGORY_USER,
    CATEGORY_IDLE, /* those before it are active */
};
#define CATEGORY_COUNT (CATEGORY_IDLE + 1)
#define CATEGORY_NAMES "lock, spin, syscall, user and idle"

/* As options, rules and JSON spell it: "lock". */
const char *category_name(enum category category);
/* As a sentence does: "lock wait". */
const char *category_label(enum category category);
/* Reads CATEGORY[/KIND], in any letter case. `kind` points into `text`, or is NULL. */
bool category_parse(const char *text, enum category *category, const char **kind);
