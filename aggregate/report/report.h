/* The aggregator's face: a sink that classifies and sums what it is fed, then writes it out. */
#pragma once

#include "aggregate/stats/ratio.h"
#include "base/sink.h"

#include <stdio.h>

struct report_options {
    const char *views;    /* as given to --show, or NULL for the default */
    const char *fraction; /* CATEGORY[/KIND] as given to --fraction, or NULL */
    bool include_idle;
    double confidence; /* 0 to 1 */
    double precision;  /* the half-width asked of every interval, 0 to 1; or 0 */
};

struct format_style {
    bool colour;
    unsigned columns;
};

/* An output format. One that is not in the table of formats is unknown to the command line. */
struct format;
struct report;
/* ERROR_USAGE, naming those that exist, when there is no such format. */
MUST_CHECK struct error *format_by_name(const char *name, const struct format **format);
MUST_CHECK struct error *format_by_path(const char *path, const struct format **format);

/*
 * `formats` are all that the report will be written in: it gathers only what they need.
 * ERROR_USAGE, naming those that exist, for an unknown view, category or kind.
 */
MUST_CHECK struct error *report_create(const struct report_options *options,
                                       const struct format *const *formats, size_t format_count,
                                       struct report **report);
void report_destroy(struct report *report);

/* Takes any number of runs, and merges them. */
struct sink *report_sink(struct report *report);

uint64_t report_shots(const struct report *report);
/* Whether sampling may stop because `precision` has been reached. Cheap. */
bool report_is_precise(const struct report *report);
/* The share that `fraction` asked for. False when nothing was active, so that there is none. */
bool report_fraction(struct report *report, struct estimate *estimate);
/* For stderr, when the format written has no place for them. They last as long as the report. */
const char *const *report_warnings(struct report *report, size_t *count);

/* Once the runs have ended; as often as needed. The caller checks `out` for write errors. */
void report_write(struct report *report, const struct format *format,
                  const struct format_style *style, FILE *out);
