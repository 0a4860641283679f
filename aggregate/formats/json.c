/*
 * The JSON report; see docs/reports.md. It is written as it goes, since the tree for a large job
 * would take many times the memory of the sums.
 */
#include "aggregate/formats/format.h"
#include "aggregate/formats/json_writer.h"

#include <string.h>

extern const struct format json_format;

#include <math.h>

static void change_group(struct writer *writer, const char *from, const char *to)
{
    if (from && to && !strcmp(from, to))
        return;
    if (from)
        close_value(writer, '}');
    if (to)
        open_value(writer, to, '{');
}

static void put_tables(struct writer *writer, const struct view_tables *tables);

static void put_row(struct writer *writer, const struct view_table *table, const struct row *row)
{
    const char *group = NULL;
    open_value(writer, NULL, '{');
    for (size_t i = 0; i < table->width; i++) {
        const struct column *column = &table->columns[i];
        if (!column->key)
            continue;
        change_group(writer, group, column->group);
        group = column->group;
        put_cell(writer, column->key, &row->cells[i]);
    }
    change_group(writer, group, NULL);
    put_tables(writer, &row->nested);
    close_value(writer, '}');
}

static void put_tables(struct writer *writer, const struct view_tables *tables)
{
    VECTOR_FOR_EACH (table, tables) {
        if (!(*table)->key)
            continue;
        open_value(writer, (*table)->key, '[');
        VECTOR_FOR_EACH (row, &(*table)->rows)
            put_row(writer, *table, *row);
        close_value(writer, ']');
    }
}

static void put_sampling(struct writer *writer, const struct sampling *sampling)
{
    open_value(writer, "sampling", '{');
    put_count(writer, "runs", sampling->runs.count);
    put_number(writer, "rate", sampling->dumped ? NAN : sampling->rate);
    put_number(writer, "paused", sampling->dumped ? NAN : sampling->paused);
    put_count(writer, "missed_shots", sampling->missed_shots);
    put_count(writer, "late_shots", sampling->late_shots);
    put_count(writer, "samples", sampling->samples);
    put_count(writer, "unreadable_samples", sampling->unreadable);
    put_count(writer, "stackless_samples", sampling->stackless);
    put_count(writer, "cut_samples", sampling->cut_stacks);
    put_count(writer, "mode_unknown_samples", sampling->mode_unknown);
    put_count(writer, "unseen_samples", sampling->unseen);
    put_count(writer, "would_not_stop_samples", sampling->would_not_stop);
    put_count(writer, "interrupts", sampling->interrupts);
    put_count(writer, "remote_interrupts", sampling->remote_interrupts);
    put_count(writer, "restarted_calls", sampling->restarted_calls);
    put_count(writer, "cut_calls", sampling->cut_calls);
    close_value(writer, '}');
}

static void put_filters(struct writer *writer, const struct analysis *analysis)
{
    const struct filter *filter = analysis->options.filter;
    open_value(writer, "filters", '{');
    for (enum filter_kind kind = 0; kind < FILTER_COUNT; kind++)
        if (filter->given[kind])
            put_text(writer, filter_name(kind), filter->given[kind]);
    if (filter->any)
        put_estimate(writer, "passed", analysis_passed(analysis));
    close_value(writer, '}');
}

static void put_overview(struct writer *writer, const struct analysis *analysis)
{
    put_count(writer, "shots", analysis->sampling.shots);
    put_number(writer, "duration_s",
               analysis->sampling.dumped ? NAN : analysis->sampling.duration_s);
    put_count(writer, "snapshots", analysis->snapshots.series.count);
    put_number(writer, "confidence", analysis->options.confidence);
    put_flag(writer, "include_idle", analysis->options.include_idle);
    put_filters(writer, analysis);
    open_value(writer, "categories", '{');
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        put_estimate(writer, category_name(category), analysis_category(analysis, category));
    close_value(writer, '}');
    if (analysis->options.asked)
        put_estimate(writer, "fraction", analysis_asked(analysis));
    put_sampling(writer, &analysis->sampling);
    open_value(writer, "kernel", '{');
    put_number(writer, "user_s", analysis->sampling.dumped ? NAN : analysis->bias.user);
    put_number(writer, "system_s", analysis->sampling.dumped ? NAN : analysis->bias.system);
    put_number(writer, "queued_s", analysis->sampling.dumped ? NAN : analysis->bias.queued);
    put_number(writer, "children_s", analysis->sampling.dumped ? NAN : analysis->bias.children);
    close_value(writer, '}');
}

static void write_json(const struct document *document,
                       const struct format_style *style __attribute__((unused)), FILE *out)
{
    struct writer writer = {.out = out, .first = true};
    open_value(&writer, NULL, '{');
    put_overview(&writer, document->analysis);
    VECTOR_FOR_EACH (section, &document->sections)
        if (section->shown || section->view->finds || format_needs(&json_format, section->view))
            put_tables(&writer, &section->tables);
    open_value(&writer, "findings", '[');
    VECTOR_FOR_EACH (finding, &document->findings)
        put_text(&writer, NULL, finding->text);
    close_value(&writer, ']');
    open_value(&writer, "warnings", '[');
    VECTOR_FOR_EACH (warning, &document->warnings.texts)
        put_text(&writer, NULL, *warning);
    close_value(&writer, ']');
    close_value(&writer, '}');
    fputc('\n', out);
}

const struct format json_format = {
    .name = "json",
    .suffix = ".json",
    .needs = (const char *const[]){"processes", "stacks", NULL},
    .shows_views = true,
    .write = write_json,
};
