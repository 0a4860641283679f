/*
 * A format writes a finished document. To add one, write a file that defines a `struct format`,
 * and name it in the list in format.c.
 */
#pragma once

#include "aggregate/views/view.h"

#include <stdio.h>

struct format_style {
    bool colour;
    unsigned columns;
};

/* What one view gave. */
struct section {
    const struct view *view;
    bool shown; /* named by --show */
    struct view_tables tables;
    const void *state; /* for a format that draws on more of a hidden view than tables can hold */
};

struct document {
    const struct analysis *analysis;
    VECTOR(struct section) sections; /* of the views that gathered, in the order shown */
    struct findings findings;
    struct warnings warnings;
};

struct format {
    const char *name, *suffix;
    const char *const *needs; /* NULL, or the views that it always draws on and then NULL */
    bool shows_views; /* it renders those that --show names, with the findings and warnings */
    bool only_tables; /* but has no place for the warnings */
    bool every_view;  /* it renders all that are not hidden, whatever --show names */
    bool timed;       /* needs the times of the shots, which dumps lack */
    bool binary;      /* never written to a terminal */
    struct error *(*check)(const struct document *document); /* optional: refuses it */
    void (*write)(const struct document *document, const struct format_style *style, FILE *out);
};

/* NULL past the last. */
const struct format *format_at(size_t index);

/* ERROR_USAGE, naming those that exist, when there is no such format. */
MUST_CHECK struct error *format_by_name(const char *name, const struct format **format);
MUST_CHECK struct error *format_by_path(const char *path, const struct format **format);

bool format_needs(const struct format *format, const struct view *view);

/* The table of any section that has this key, or NULL. */
const struct view_table *document_table(const struct document *document, const char *key);
/* The state of the view with this name, or NULL if it did not gather. */
const void *document_state(const struct document *document, const char *view);
