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

/* A hair over 100, so that a share such as 52.5% rounds one way in whatever order it was summed. */
#define PERCENT 100.0000001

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

/* Too few shots to tell a cause from chance. */
bool evidence_is_thin(const struct evidence *evidence);
/* The first finding of the category that is no alarm and is not quoted anyway, or NULL. */
const char *evidence_finding(const struct evidence *evidence, enum category category);
/* The table of any view that has this key, or NULL. */
const struct view_table *evidence_table(const struct evidence *evidence, const char *key);
