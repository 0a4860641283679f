/* A piece of code at the grain that --by chose: what the functions and tree views count by. */
#pragma once

#include "aggregate/views/view.h"

/* Its strings are lasting ones, so a spot serves as a key. What the grain ignores is 0. */
struct spot {
    const char *function, *module, *file;
    uintptr_t line;
};

/* Stands in for the frames of a sample that has none. */
extern const struct spot spot_no_stack;

struct spot spot_of(const struct frame *frame, enum grain grain);
bool spot_equals(const struct spot *a, const struct spot *b);
/* By name, so that ties do not hang on the order in which runs are read. */
int spot_compare(const struct spot *a, const struct spot *b);

/* The cells of SPOT_COLUMNS, which are for programs. */
/* clang-format off */
#define SPOT_COLUMNS {.key = "function"}, {.key = "module"}, {.key = "file"}, {.key = "line"}
/* clang-format on */
#define SPOT_CELLS(spot)                                                             \
    TEXT_CELL((spot)->function), TEXT_CELL((spot)->module), TEXT_CELL((spot)->file), \
        (spot)->line ? COUNT_CELL((spot)->line) : NO_CELL
/* Its name for people. */
struct cell spot_label(const struct spot *spot);

/* Idle samples count under --include-idle, and for as long as nothing has been active. */
static inline bool spot_counts(const struct observation *seen, const struct observed_shot *shot)
{
    const struct scope *scope = seen->scope;
    return seen->active || shot->options->include_idle ||
           (scope->active.sum <= 0 && scope->latest.active <= 0);
}
