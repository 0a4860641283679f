/*
 * A format writes a finished document. To add one, write a file that defines a `struct format`,
 * and name it in the list in format.c.
 */
#pragma once

#include "aggregate/verdict/cause.h"
#include "aggregate/views/list.h"

#include <stdio.h>

struct format_style {
    bool colour;
    unsigned columns;
    const char *const *source_dirs; /* beneath which source text may be read */
    size_t source_dir_count;
};

/* What one view gave. */
struct section {
    const struct view *view;
    bool shown;  /* named by --show */
    bool needed; /* by a format, whether shown or not */
    struct view_tables tables;
};

/* Its ends are as --from and --to take them. NULL leaves an end where the user put it. */
struct time_range {
    const char *from, *to;
};

struct document;
typedef void range_visitor(const struct document *document, size_t index, void *context);

/* Makes a report again for parts of its time, with all views and without any baseline. */
struct range_source {
    uint64_t cost; /* of one range, in units of about 10 ns */
    /* May leave some out, if the samples cannot be read back. */
    void (*visit)(const struct range_source *source, const struct time_range *ranges, size_t count,
                  range_visitor *visitor, void *context);
};

/* Past this cost, no ranges are offered. */
#define RANGE_COST_LIMIT 150000000

struct document {
    const struct analysis *analysis;
    VECTOR(struct section) sections; /* of the views that gathered, in the order shown */
    struct view_data data;
    struct findings findings;
    struct causes verdict;
    struct warnings warnings;
    const struct range_source *ranges; /* for a format that asks; NULL if there are none */
};

struct format {
    const char *name, *suffix;
    const struct view *const *needs; /* NULL, or a VIEW_LIST of those that it always draws on */
    bool shows_views;   /* it renders those that --show names, with the findings and warnings */
    bool only_tables;   /* but has no place for the warnings */
    bool every_view;    /* it renders all that are not hidden, whatever --show names */
    bool finding_views; /* likewise, all that offer findings */
    bool timed;         /* needs the times of the shots, which dumps lack */
    bool ranged;        /* it also reports on parts of the time */
    bool binary;        /* never written to a terminal */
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
/* The tables of a view, which must have gathered. */
const struct view_tables *document_tables(const struct document *document, const struct view *view);
