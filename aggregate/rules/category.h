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

/* What the kinds of poll spin wait for. */
enum awaited {
    AWAITED_OTHER,
    AWAITED_MPI,
    AWAITED_COLLECTIVE,
    AWAITED_GPU,
};
#define AWAITED_COUNT (AWAITED_GPU + 1)

enum awaited category_awaited(enum category category, const char *kind);
/* "waiting for the GPU" or, if `brief`, "GPU wait"; NULL where the category's label is apt. */
const char *awaited_label(enum awaited awaited, bool brief);

/* Reads CATEGORY[/KIND], in any letter case. `kind` points into `text`, or is NULL. */
bool category_parse(const char *text, enum category *category, const char **kind);
