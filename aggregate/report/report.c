#include "aggregate/report/report.h"

#include "aggregate/report/range_reports.h"
#include "aggregate/verdict/verdict.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

struct report {
    struct sink sink;
    struct rules *rules, *own_rules;
    char *fraction;
    struct selection asked;
    struct filter filter;
    double precision;
    const struct format *timed; /* one of its formats that needs times, or NULL */
    bool gives_verdict;
    bool views_by_default; /* no --show was given */
    struct analysis *analysis;
    struct document document;
    VECTOR(void *) states;   /* one for each of the document's sections */
    bool finished;           /* the document is up to date */
    struct report *baseline; /* its sections are those of this one that compare */
    char *baseline_name;
    struct range_reports *ranges; /* for a format that asks for them */
    bool feeds_baseline;
    struct report *history;
};

/* A dump has no time, by which to filter it or to weigh it against a recording. */
static struct error *check_run(struct report *report, const struct run *run)
{
    const struct sampling *sampling = &report->analysis->sampling;
    if (run->dumped && window_is_set(&report->filter.window))
        return error_create(ERROR_USAGE,
                            "--from and --to do not apply to dumps, which hold no times");
    if (run->dumped && report->timed)
        return error_create(ERROR_USAGE,
                            "dumps hold no times, which the %s format needs; use another",
                            report->timed->name);
    if (sampling->runs.count && sampling->dumped != run->dumped)
        return error_create(
            ERROR_USAGE,
            "dumps hold no times, so they cannot be merged with recordings; read them separately");
    return NULL;
}

static struct error *accept_event(struct sink *sink, const struct event *event)
{
    struct report *report = CONTAINER_OF(sink, struct report, sink);
    if (event->type == EVENT_RUN_BEGIN)
        TRY(check_run(report, event->run));
    if (report->ranges)
        range_reports_add(report->ranges, event);
    if (report->feeds_baseline)
        TRY(accept_event(&report->baseline->sink, event));
    if (!analysis_accept(report->analysis, event))
        return NULL;
    report->finished = false;
    for (size_t i = 0; i < report->states.count; i++) {
        const struct view *view = report->document.sections.items[i].view;
        if (event->type == EVENT_SHOT)
            view->shot(report->states.items[i], &report->analysis->shot);
        else if (view->event)
            view->event(report->states.items[i], event);
    }
    return NULL;
}

static struct error *mark_view(const char *name, bool *shown)
{
    AUTO_FREE char *names = NULL;
    bool found = false;
    for (size_t i = 0; i < view_count; i++) {
        if (views[i]->hidden)
            continue;
        if (!strcasecmp(name, "all") || !strcasecmp(name, views[i]->name))
            found = shown[i] = true;
        text_append(&names, ", ", views[i]->name);
    }
    return found ? NULL
                 : error_create(ERROR_USAGE, "'%s' is not a view; use %s or all", name, names);
}

static bool is_printed(const struct section *section)
{
    return section->shown || section->needed;
}

static void add_section(struct report *report, struct section section)
{
    VECTOR_PUSH(&report->document.sections, section);
    VECTOR_PUSH(&report->states, xcalloc(1, section.view->state_size));
    report->analysis->options.keeps_stacks |= section.view->keeps_stacks;
    report->analysis->options.prints_resources |=
        section.view == &resources_view && is_printed(&section);
}

/* The diff view is shown in any format; the others that compare serve one that shows all. */
static void choose_comparison(struct report *report, const struct view *view,
                              const struct format *const *formats, size_t format_count)
{
    bool shown = view == &diff_view, wanted = shown;
    for (size_t f = 0; f < format_count; f++)
        wanted |= formats[f]->every_view;
    if (wanted && report->baseline) {
        add_section(report, (struct section){view, shown, .needed = true});
        add_section(report->baseline, (struct section){.view = view});
    }
}

static struct error *choose_views(struct report *report, const char *names,
                                  const struct format *const *formats, size_t format_count)
{
    AUTO_FREE bool *shown = xcalloc(view_count, sizeof *shown);
    AUTO_FREE char *list = xstrdup(names || report->baseline ? names : summary_view.name);
    report->views_by_default = !names && !report->baseline;
    for (char *rest = list; rest;)
        TRY(mark_view(strsep(&rest, ","), shown));
    for (size_t f = 0; f < format_count; f++)
        report->gives_verdict |= formats[f]->shows_views || format_needs(formats[f], &summary_view);
    for (size_t i = 0; i < view_count; i++) {
        if (views[i]->compares) {
            choose_comparison(report, views[i], formats, format_count);
            continue;
        }
        bool wanted = views[i]->alarms || (report->gives_verdict && verdict_needs(views[i]));
        bool needed = false;
        for (size_t f = 0; f < format_count; f++) {
            needed |= format_needs(formats[f], views[i]);
            wanted |= formats[f]->shows_views && (shown[i] || views[i]->finds);
        }
        if (wanted || needed)
            add_section(report, (struct section){views[i], shown[i], .needed = needed});
    }
    return NULL;
}

static struct error *set_up(struct report *report, const struct report_options *options)
{
    struct analysis_options asked = {.include_idle = options->include_idle,
                                     .confidence = options->confidence,
                                     .filter = &report->filter,
                                     .by = options->by,
                                     .frames = options->frames,
                                     .invert = options->invert,
                                     .explain = options->explain,
                                     .asks_of_hangs = options->asks_of_hangs};
    if (options->baseline)
        asked.baseline = report->baseline_name = text_clean(options->baseline);
    if (!options->parsed_rules)
        TRY(rules_create(options->rules, options->rules_source, &report->own_rules));
    report->rules = options->parsed_rules ? options->parsed_rules : report->own_rules;
    TRY(filter_init(&report->filter, options->filters, report->rules));
    if (options->fraction) {
        report->fraction = xstrdup(options->fraction);
        TRY(rules_find_kind(report->rules, report->fraction, &report->asked.category,
                            &report->asked.kind));
        asked.asked = &report->asked;
    }
    report->sink.accept = accept_event;
    report->precision = options->precision;
    report->document.analysis = report->analysis = analysis_create(report->rules, &asked);
    return NULL;
}

/* Without times of its own, the report is of what follows the baseline's period, or precedes it. */
static struct error *set_up_sides(struct report *report, const struct report_options *options)
{
    struct report_options now = *options, before = *options;
    const struct period *period = &options->baseline_period;
    report->feeds_baseline = options->baseline && (period->from || period->to);
    if (report->feeds_baseline) {
        before.filters[FILTER_FROM] = period->from;
        before.filters[FILTER_TO] = period->to;
        if (period->to && !now.filters[FILTER_FROM] && !now.filters[FILTER_TO])
            now.filters[FILTER_FROM] = period->to;
        else if (!period->to && !now.filters[FILTER_TO])
            now.filters[FILTER_TO] = period->from;
    }
    TRY(set_up(report, &now));
    if (!options->baseline)
        return NULL;
    report->baseline = NEW(struct report);
    return set_up(report->baseline, &before);
}

struct error *report_create(const struct report_options *options,
                            const struct format *const *formats, size_t format_count,
                            struct report **report)
{
    *report = NEW(struct report);
    for (size_t f = 0; f < format_count; f++)
        if (formats[f]->timed)
            (*report)->timed = formats[f];
    for (size_t f = 0; f < format_count; f++)
        if (formats[f]->ranged && !(*report)->ranges)
            (*report)->ranges = range_reports_create(options);
    (*report)->history = options->history;
    struct error *error = set_up_sides(*report, options);
    if (!error)
        error = choose_views(
            *report, options->views || options->baseline ? options->views : options->usual_views,
            formats, format_count);
    if (error) {
        report_destroy(*report);
        *report = NULL;
    }
    return error;
}

struct error *report_create_history(const struct report_options *options, struct report **report)
{
    struct report_options plain = *options;
    plain.baseline = plain.fraction = NULL;
    plain.filters[FILTER_FROM] = plain.filters[FILTER_TO] = NULL;
    *report = NEW(struct report);
    struct error *error = set_up(*report, &plain);
    if (error) {
        report_destroy(*report);
        *report = NULL;
        return error;
    }
    add_section(*report, (struct section){.view = &hangs_view});
    return NULL;
}

void report_begin_present(struct report *history)
{
    history->analysis->options.past_shots = history->analysis->scope.shot;
    history->finished = false;
}

static void clear_results(struct document *document)
{
    VECTOR_FOR_EACH (section, &document->sections)
        view_tables_deinit(&section->tables);
    VECTOR_FOR_EACH (finding, &document->findings)
        free(finding->text);
    VECTOR_DEINIT(&document->findings);
    causes_deinit(&document->verdict);
    warnings_deinit(&document->warnings);
    document->data = (struct view_data){0};
}

void report_destroy(struct report *report)
{
    if (!report)
        return;
    clear_results(&report->document);
    for (size_t i = 0; i < report->states.count; i++) {
        report->document.sections.items[i].view->deinit(report->states.items[i]);
        free(report->states.items[i]);
    }
    VECTOR_DEINIT(&report->states);
    VECTOR_DEINIT(&report->document.sections);
    analysis_destroy(report->analysis);
    filter_deinit(&report->filter);
    rules_destroy(report->own_rules);
    range_reports_destroy(report->ranges);
    free(report->fraction);
    free(report->baseline_name);
    report_destroy(report->baseline);
    free(report);
}

static void blank_duration(struct cell *cell)
{
    if (cell->type == CELL_DURATION)
        *cell = NO_CELL;
}

static void blank_program(struct cell *cell)
{
    if (cell->type == CELL_PLACE)
        cell->place.program = NULL;
}

static void change_cells(struct view_tables *tables, void (*change)(struct cell *cell))
{
    VECTOR_FOR_EACH (table, tables) {
        VECTOR_FOR_EACH (row, &(*table)->rows) {
            for (size_t i = 0; i < (*table)->width; i++)
                change(&(*row)->cells[i]);
            change_cells(&(*row)->nested, change);
        }
    }
}

static void finish_view(const struct view *view, void *state, const struct analysis *analysis,
                        struct view_result *result)
{
    bool dumped = analysis->sampling.dumped;
    if (dumped && view->timed)
        view_table_add_note(view_tables_add(&result->tables, NULL, "", NULL, 0),
                            "There is no %s view of dumps, which hold no times.", view->name);
    else if (view->finish)
        view->finish(state, analysis, result);
    if (dumped)
        change_cells(&result->tables, blank_duration);
    if (!analysis_has_several_programs(analysis))
        change_cells(&result->tables, blank_program);
}

static void finish_baseline(struct report *report)
{
    struct warnings warnings = {0};
    analysis_finish(report->baseline->analysis, &warnings);
    VECTOR_FOR_EACH (text, &warnings.texts)
        warnings_add(&report->document.warnings, "in the baseline, %s", *text);
    warnings_deinit(&warnings);
}

static void offer_baseline(const struct report *baseline, const struct view *view,
                           struct view_result *result)
{
    result->baseline = baseline->analysis;
    for (size_t i = 0; i < baseline->states.count; i++)
        if (baseline->document.sections.items[i].view == view)
            result->baseline_state = baseline->states.items[i];
}

/* Takes over what the view gave. */
static void add_result(struct document *document, struct section *section,
                       struct view_result *result)
{
    section->tables = result->tables;
    VECTOR_FOR_EACH (finding, &result->findings)
        VECTOR_PUSH(&document->findings, *finding);
    VECTOR_DEINIT(&result->findings);
    VECTOR_FOR_EACH (text, &result->warnings.texts)
        warnings_add(&document->warnings, "%s", *text);
    warnings_deinit(&result->warnings);
}

static bool is_wanted(const struct view *const *only, const struct view *view)
{
    return !only || view->alarms || view_list_has(only, view) ||
           (view_list_has(only, &summary_view) && verdict_needs(view));
}

static void decide_verdict(struct document *document)
{
    struct evidence evidence = {document->analysis, .data = &document->data,
                                .findings = &document->findings};
    VECTOR_FOR_EACH (section, &document->sections)
        VECTOR_PUSH(&evidence.tables, &section->tables);
    verdict_decide(&evidence, &document->verdict);
    VECTOR_DEINIT(&evidence.tables);
}

/* `only` is NULL for all views. */
static const struct document *finish_views(struct report *report, const struct view *const *only)
{
    struct document *document = &report->document;
    struct section *sections = document->sections.items;
    size_t count = document->sections.count;
    clear_results(document);
    analysis_finish(report->analysis, &document->warnings);
    if (report->baseline)
        finish_baseline(report);

    AUTO_FREE struct view_result *results = xcalloc(count + 1, sizeof *results);
    for (size_t i = 0; i < count; i++) {
        results[i].data = &document->data;
        /* Whoever had locks counted wants to see them. */
        sections[i].shown |= sections[i].view == &locks_view && report->views_by_default &&
                             report->analysis->lock_counts.counts.count;
        results[i].unprinted = !is_printed(&sections[i]);
        if (report->baseline)
            offer_baseline(report->baseline, sections[i].view, &results[i]);
        const struct report *history = report->history;
        if (history && sections[i].view == &hangs_view)
            finish_view(&hangs_view, history->states.items[0], history->analysis, &results[i]);
        else if (is_wanted(only, sections[i].view))
            finish_view(sections[i].view, report->states.items[i], report->analysis, &results[i]);
    }
    /* Findings and warnings are listed from the last view shown to the first. */
    for (size_t i = count; i-- > 0;)
        add_result(document, &sections[i], &results[i]);
    VECTOR_FOR_EACH (section, &document->sections)
        if (section->view->conclude && is_wanted(only, section->view))
            section->view->conclude(report->analysis, &document->findings, &section->tables);
    if (report->gives_verdict && is_wanted(only, &summary_view))
        decide_verdict(document);
    if (report->ranges)
        document->ranges = range_reports_source(report->ranges, report->analysis);
    report->finished = !only;
    return document;
}

static const struct document *finish(struct report *report)
{
    return report->finished ? &report->document : finish_views(report, NULL);
}

const struct document *report_preview(struct report *report, const struct view *const *only)
{
    return finish_views(report, only);
}

struct sink *report_sink(struct report *report)
{
    return &report->sink;
}

struct report *report_baseline(const struct report *report)
{
    return report->baseline;
}

uint64_t report_shots(const struct report *report)
{
    return report->analysis->sampling.shots;
}

bool report_is_precise(const struct report *report)
{
    return report->precision > 0 && analysis_is_precise(report->analysis, report->precision);
}

bool report_fraction(struct report *report, struct estimate *estimate)
{
    const struct analysis *analysis = finish(report)->analysis;
    if (!report->fraction)
        return false;
    *estimate = analysis_asked(analysis);
    return scope_sums(&analysis->scope, analysis_basis(analysis, report->asked.category)).sum > 0;
}

const char *const *report_warnings(struct report *report, size_t *count)
{
    const struct document *document = finish(report);
    *count = document->warnings.texts.count;
    return document->warnings.texts.items;
}

bool report_writes_warnings(const struct report *report, const struct format *format)
{
    return format->shows_views && !format->only_tables &&
           !(report->fraction && !strcmp(format->name, "text"));
}

bool report_has_alarm(struct report *report)
{
    const struct document *document = finish(report);
    VECTOR_FOR_EACH (finding, &document->findings)
        if (finding->alarm && !finding->tentative && !finding->crash)
            return true;
    return false;
}

const struct findings *report_findings(struct report *report)
{
    return &finish(report)->findings;
}

struct error *report_check(struct report *report, const struct format *format)
{
    return format->check ? format->check(finish(report)) : NULL;
}

void report_write(struct report *report, const struct format *format,
                  const struct format_style *style, FILE *out)
{
    format->write(finish(report), style, out);
}
