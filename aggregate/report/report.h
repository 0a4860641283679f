/* The aggregator's interface: a sink that classifies and sums what it is fed, then writes it out.
 */
#pragma once

#include "aggregate/formats/format.h"
#include "aggregate/stats/ratio.h"
#include "base/sink.h"

#include <stdio.h>

struct report;

struct report_options {
    const char *views;       /* as given to --show, or NULL for the default */
    const char *usual_views; /* without those, in place of the summary alone; or NULL */
    const char *fraction;    /* CATEGORY[/KIND] as given to --fraction, or NULL */
    enum frame_choice frames;
    bool include_idle, invert, explain;
    enum grain by;
    double confidence;          /* 0 to 1 */
    double precision;           /* the half-width asked of every interval, 0 to 1; or 0 */
    const char *rules;          /* the text of the user's rules, or NULL */
    const char *rules_source;   /* names them in errors */
    struct rules *parsed_rules; /* if set, in place of those two; it must outlive the report */
    const char *filters[FILTER_COUNT]; /* as typed, or NULL */
    const char *baseline; /* names what to compare with, which report_baseline takes; or NULL */
    struct period baseline_period; /* if set, the baseline is that part of what the report takes */
    bool asks_of_hangs;
    /* Optional, from report_create_history. Hangs are judged on what it has taken, and so the
     * caller gives it this report's runs too. It must outlive this one. */
    struct report *history;
};

/*
 * `formats` are all that the report will be written in: it gathers only what they need. For one
 * that reports on ranges, the texts in `options` must last as long as the report.
 * ERROR_USAGE, naming those that exist, for an unknown view, category or kind; also for a bad rule.
 */
MUST_CHECK struct error *report_create(const struct report_options *options,
                                       const struct format *const *formats, size_t format_count,
                                       struct report **report);
/* One that gathers only what tells of a parallel job's hangs, over any number of snapshots. */
MUST_CHECK struct error *report_create_history(const struct report_options *options,
                                               struct report **report);
/* What it has taken so far is the past: a job that no later run has is not judged. */
void report_begin_present(struct report *history);
void report_destroy(struct report *report);

/* Takes any number of runs, and merges them. */
struct sink *report_sink(struct report *report);

/* The report whose sink takes the baseline's runs, or NULL without one. It is only for that. */
struct report *report_baseline(const struct report *report);

uint64_t report_shots(const struct report *report);
/* Whether sampling may stop because `precision` has been reached. Cheap. */
bool report_is_precise(const struct report *report);
/* The share that `fraction` asked for. False when nothing was active, so that there is none. */
bool report_fraction(struct report *report, struct estimate *estimate);
/* For stderr, when the format written has no place for them. They last as long as the report. */
const char *const *report_warnings(struct report *report, size_t *count);
/* Whether it has: --fraction's one line has none. */
bool report_writes_warnings(const struct report *report, const struct format *format);
/* Whether a view found a deadlock or the like. */
bool report_has_alarm(struct report *report);
/* Alarms among them, for stderr as with warnings. They last until the report takes more. */
const struct findings *report_findings(struct report *report);

/* What is known so far, even within a run, from a VIEW_LIST and the views that raise
 * alarms. It lasts until the report is used again. */
const struct document *report_preview(struct report *report, const struct view *const *only);

/* Fails if the report is past a limit of the format. */
MUST_CHECK struct error *report_check(struct report *report, const struct format *format);
/* Once the runs have ended; as often as needed. The caller checks `out` for write errors. */
void report_write(struct report *report, const struct format *format,
                  const struct format_style *style, FILE *out);
