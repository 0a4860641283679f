/* A piece of code at the grain that --by chose: what the functions and tree views count by. */
#pragma once

#include "aggregate/views/view.h"

/* Its strings are lasting ones, so a location serves as a key. What the grain ignores is 0. */
struct location {
    const char *function, *module, *file;
    uintptr_t line;
};

/* A placeholder for the frames of a sample that has none. */
extern const struct location location_no_stack;

struct location location_of(const struct frame *frame, enum grain grain);
bool location_equals(const struct location *a, const struct location *b);
/* By name, so that ties do not hang on the order in which runs are read. */
int location_compare(const struct location *a, const struct location *b);

/* The cells of LOCATION_COLUMNS, which are for programs. */
/* clang-format off */
#define LOCATION_COLUMNS {.key = "function"}, {.key = "module"}, {.key = "file"}, {.key = "line"}
/* clang-format on */
#define LOCATION_CELLS(location)                                                                 \
    TEXT_CELL((location)->function), TEXT_CELL((location)->module), TEXT_CELL((location)->file), \
        (location)->line ? COUNT_CELL((location)->line) : NO_CELL
/* Its name for people. */
struct cell location_label(const struct location *location);

/* Idle samples count under --include-idle, and for as long as nothing has been active. */
static inline bool location_counts(const struct observation *seen, const struct observed_shot *shot)
{
    const struct scope *scope = seen->scope;
    return seen->active || shot->options->include_idle ||
           (scope->active.sum <= 0 && scope->latest.active <= 0);
}
