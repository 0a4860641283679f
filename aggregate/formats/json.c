/* The JSON report; see docs/reports.md. */
#include "aggregate/formats/format.h"
#include "aggregate/formats/json_cells.h"

#include <math.h>
#include <string.h>

extern const struct format json_format;

static void change_group(struct json_writer *writer, const char *from, const char *to)
{
    if (from && to && !strcmp(from, to))
        return;
    if (from)
        json_end(writer, '}');
    if (to)
        json_begin(writer, to, '{');
}

static void put_tables(struct json_writer *writer, const struct view_tables *tables);

static void put_row(struct json_writer *writer, const struct view_table *table,
                    const struct row *row)
{
    const char *group = NULL;
    json_begin(writer, NULL, '{');
    for (size_t i = 0; i < table->width; i++) {
        const struct column *column = &table->columns[i];
        if (!column->key)
            continue;
        change_group(writer, group, column->group);
        group = column->group;
        json_put_cell(writer, column->key, &row->cells[i]);
    }
    change_group(writer, group, NULL);
    put_tables(writer, &row->nested);
    json_end(writer, '}');
}

static void put_tables(struct json_writer *writer, const struct view_tables *tables)
{
    VECTOR_FOR_EACH (table, tables) {
        if (!(*table)->key)
            continue;
        json_begin(writer, (*table)->key, '[');
        VECTOR_FOR_EACH (row, &(*table)->rows)
            put_row(writer, *table, *row);
        json_end(writer, ']');
    }
}

static void put_sampling(struct json_writer *writer, const struct sampling *sampling)
{
    json_begin(writer, "sampling", '{');
    json_put_integer(writer, "runs", sampling->runs.count);
    json_put_number(writer, "rate", sampling->dumped ? NAN : sampling->rate);
    json_put_number(writer, "paused", sampling->dumped ? NAN : sampling->paused);
    json_put_integer(writer, "missed_shots", sampling->missed_shots);
    json_put_integer(writer, "late_shots", sampling->late_shots);
    json_put_integer(writer, "samples", sampling->samples);
    json_put_integer(writer, "unreadable_samples", sampling->unreadable);
    json_put_integer(writer, "unread_script_samples", sampling->script_unread);
    json_put_integer(writer, "stackless_samples", sampling->stackless);
    json_put_integer(writer, "cut_samples", sampling->cut_stacks);
    json_put_integer(writer, "mode_unknown_samples", sampling->mode_unknown);
    json_put_integer(writer, "unseen_samples", sampling->unseen);
    json_put_integer(writer, "would_not_stop_samples", sampling->would_not_stop);
    json_put_integer(writer, "interrupts", sampling->interrupts);
    json_put_integer(writer, "remote_interrupts", sampling->remote_interrupts);
    json_put_integer(writer, "restarted_calls", sampling->restarted_calls);
    json_put_integer(writer, "cut_calls", sampling->cut_calls);
    json_end(writer, '}');
}

static void put_filters(struct json_writer *writer, const struct analysis *analysis)
{
    const struct filter *filter = analysis->options.filter;
    json_begin(writer, "filters", '{');
    for (enum filter_kind kind = 0; kind < FILTER_COUNT; kind++)
        if (filter->given[kind])
            json_put_text(writer, filter_name(kind), filter->given[kind]);
    if (filter->any)
        json_put_estimate(writer, "passed", analysis_passed(analysis));
    json_end(writer, '}');
}

static void put_overview(struct json_writer *writer, const struct analysis *analysis)
{
    json_put_integer(writer, "shots", analysis->sampling.shots);
    json_put_number(writer, "duration_s",
                    analysis->sampling.dumped ? NAN : analysis->sampling.duration_s);
    json_put_integer(writer, "snapshots", analysis->snapshots.series.count);
    json_put_number(writer, "confidence", analysis->options.confidence);
    json_put_bool(writer, "include_idle", analysis->options.include_idle);
    put_filters(writer, analysis);
    json_begin(writer, "categories", '{');
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        json_put_estimate(writer, category_name(category), analysis_category(analysis, category));
    json_end(writer, '}');
    if (analysis->options.asked)
        json_put_estimate(writer, "fraction", analysis_asked(analysis));
    put_sampling(writer, &analysis->sampling);
    json_begin(writer, "kernel", '{');
    json_put_number(writer, "user_s", analysis->sampling.dumped ? NAN : analysis->bias.user);
    json_put_number(writer, "system_s", analysis->sampling.dumped ? NAN : analysis->bias.system);
    json_put_number(writer, "unseen_s", analysis->sampling.dumped ? NAN : analysis->bias.unseen);
    json_put_number(writer, "queued_s", analysis->sampling.dumped ? NAN : analysis->bias.queued);
    json_put_number(writer, "children_s",
                    analysis->sampling.dumped ? NAN : analysis->bias.children);
    json_end(writer, '}');
}

static void put_verdict(struct json_writer *writer, const struct causes *causes)
{
    json_begin(writer, "verdict", '[');
    VECTOR_FOR_EACH (cause, causes) {
        json_begin(writer, NULL, '{');
        json_put_text(writer, "kind", cause->kind);
        json_put_text(writer, "text", cause->text);
        json_put_text(writer, "next", cause->next);
        json_put_number(writer, "stake", cause->stake);
        VECTOR_FOR_EACH (fact, &cause->facts)
            json_put_cell(writer, fact->key, &fact->value);
        json_end(writer, '}');
    }
    json_end(writer, ']');
}

static void write_json(const struct document *document,
                       const struct format_style *style __attribute__((unused)), FILE *out)
{
    struct json_writer writer = {.out = out, .indented = true};
    json_begin(&writer, NULL, '{');
    put_verdict(&writer, &document->verdict);
    put_overview(&writer, document->analysis);
    VECTOR_FOR_EACH (section, &document->sections)
        if (section->shown || format_needs(&json_format, section->view))
            put_tables(&writer, &section->tables);
    json_begin(&writer, "findings", '[');
    VECTOR_FOR_EACH (finding, &document->findings)
        json_put_text(&writer, NULL, finding->text);
    json_end(&writer, ']');
    json_begin(&writer, "warnings", '[');
    VECTOR_FOR_EACH (warning, &document->warnings.texts)
        json_put_text(&writer, NULL, *warning);
    json_end(&writer, ']');
    json_end(&writer, '}');
    json_end_line(&writer);
}

const struct format json_format = {
    .name = "json",
    .suffix = ".json",
    .needs = VIEW_LIST(&processes_view, &stacks_view),
    .shows_views = true,
    .finding_views = true,
    .write = write_json,
};
