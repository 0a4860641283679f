/*
 * A detector looks for one kind of cause in what the views found. To add one, write a file in
 * detectors/ that defines a `struct detector`, and name it in the list in verdict.c.
 *
 * A detector stays silent unless its cause costs a good part of the time, beyond doubt: an invented
 * problem is as bad as a missed one.
 */
#pragma once

#include "aggregate/verdict/cause.h"
#include "aggregate/views/list.h"

struct evidence {
    const struct analysis *analysis;
    VECTOR(const struct view_tables *) tables; /* of each view that finished */
    const struct view_data *data;
    const struct findings *findings;
};

struct detector {
    const struct view *const *needs; /* NULL, or a VIEW_LIST of those that it draws on */
    void (*detect)(const struct evidence *evidence, struct causes *causes);
};

/* The table of any view that has this key, or NULL. */
const struct view_table *evidence_table(const struct evidence *evidence, const char *key);
