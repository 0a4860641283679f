/*
 * The JSON report; see docs/reports.md. It is written as it goes, since the tree for a large job
 * would take many times the memory of the sums.
 */
#include "aggregate/formats/format.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

/* Values nested deeper than this share a line. */
#define LINE_DEPTH 2

extern const struct format json_format;

struct writer {
    FILE *out;
    unsigned depth;
    bool first;
};

/* `key` is NULL within an array. Keys are stackshot's own, and need no escapes. */
static void begin_value(struct writer *writer, const char *key)
{
    if (!writer->first)
        fputc(',', writer->out);
    if (writer->depth && writer->depth <= LINE_DEPTH)
        fprintf(writer->out, "\n%*s", (int)writer->depth * 2, "");
    else if (!writer->first)
        fputc(' ', writer->out);
    if (key)
        fprintf(writer->out, "\"%s\": ", key);
    writer->first = false;
}

static void open_value(struct writer *writer, const char *key, char bracket)
{
    begin_value(writer, key);
    fputc(bracket, writer->out);
    writer->depth++;
    writer->first = true;
}

static void close_value(struct writer *writer, char bracket)
{
    if (--writer->depth < LINE_DEPTH && !writer->first)
        fprintf(writer->out, "\n%*s", (int)writer->depth * 2, "");
    fputc(bracket, writer->out);
    writer->first = false;
}

static void put_literal(struct writer *writer, const char *key, const char *literal)
{
    begin_value(writer, key);
    fputs(literal, writer->out);
}

static void put_text(struct writer *writer, const char *key, const char *text)
{
    json_t *string = json_string(text);
    begin_value(writer, key);
    json_dumpf(string ? string : json_null(), writer->out, JSON_ENCODE_ANY);
    json_decref(string);
}

static void put_flag(struct writer *writer, const char *key, bool flag)
{
    put_literal(writer, key, flag ? "true" : "false");
}

static void put_count(struct writer *writer, const char *key, int64_t count)
{
    begin_value(writer, key);
    fprintf(writer->out, "%" PRId64, count);
}

static void put_number(struct writer *writer, const char *key, double number)
{
    char digits[32] = "null";
    if (isfinite(number))
        snprintf(digits, sizeof digits, "%.10g", number);
    /* The live view sets the locale, whose decimal point may be a comma. */
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    put_literal(writer, key, digits);
}

static void put_estimate(struct writer *writer, const char *key, struct estimate estimate)
{
    open_value(writer, key, '{');
    put_number(writer, "fraction", estimate.fraction);
    put_number(writer, "low", estimate.low);
    put_number(writer, "high", estimate.high);
    put_count(writer, "samples", estimate.samples);
    put_number(writer, "threads", estimate.threads);
    close_value(writer, '}');
}

static void put_source(struct writer *writer, const char *function, const char *file, uint32_t line)
{
    put_text(writer, "function", function);
    put_text(writer, "file", file);
    if (line)
        put_count(writer, "line", line);
    else
        put_literal(writer, "line", "null");
}

static void put_place(struct writer *writer, const char *key, const struct place *place)
{
    open_value(writer, key, '{');
    put_text(writer, "call", place->call);
    put_source(writer, place->function, place->file, place->line);
    put_text(writer, "caller", place->caller);
    close_value(writer, '}');
}

static void put_stack(struct writer *writer, const char *key, const struct stack *stack)
{
    open_value(writer, key, '[');
    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        open_value(writer, NULL, '{');
        put_source(writer, frame->function, frame->file, frame->line);
        put_text(writer, "module", frame->module ? frame->module->name : NULL);
        /* Many readers hold a JSON number in 53 bits. */
        begin_value(writer, "address");
        fprintf(writer->out, "\"0x%" PRIx64 "\"", frame->address);
        put_flag(writer, "inline", frame->flags & FRAME_INLINE);
        put_flag(writer, "inferred", frame->flags & FRAME_INFERRED);
        close_value(writer, '}');
    }
    close_value(writer, ']');
}

static void put_cell(struct writer *writer, const char *key, const struct cell *cell)
{
    switch (cell->type) {
    case CELL_NONE:
        put_literal(writer, key, "null");
        break;
    case CELL_TEXT:
        put_text(writer, key, cell->text);
        break;
    case CELL_FLAG:
        put_flag(writer, key, cell->flag);
        break;
    case CELL_COUNT:
        put_count(writer, key, cell->count);
        break;
    case CELL_NUMBER:
    case CELL_DURATION:
        put_number(writer, key, cell->number);
        break;
    case CELL_ESTIMATE:
        put_estimate(writer, key, cell->estimate);
        break;
    case CELL_CATEGORY:
        put_text(writer, key, category_name(cell->category));
        break;
    case CELL_PLACE:
        put_place(writer, key, &cell->place);
        break;
    case CELL_STACK:
        put_stack(writer, key, cell->stack);
        break;
    case CELL_COUNTS:
        open_value(writer, key, '[');
        for (size_t i = 0; i < cell->counts.count; i++)
            put_count(writer, NULL, cell->counts.items[i]);
        close_value(writer, ']');
        break;
    }
}

static void change_group(struct writer *writer, const char *from, const char *to)
{
    if (from && to && !strcmp(from, to))
        return;
    if (from)
        close_value(writer, '}');
    if (to)
        open_value(writer, to, '{');
}

static void put_sheets(struct writer *writer, const struct sheets *sheets);

static void put_row(struct writer *writer, const struct sheet *sheet, const struct row *row)
{
    const char *group = NULL;
    open_value(writer, NULL, '{');
    for (size_t i = 0; i < sheet->width; i++) {
        const struct column *column = &sheet->columns[i];
        if (!column->key)
            continue;
        change_group(writer, group, column->group);
        group = column->group;
        put_cell(writer, column->key, &row->cells[i]);
    }
    change_group(writer, group, NULL);
    put_sheets(writer, &row->nested);
    close_value(writer, '}');
}

static void put_sheets(struct writer *writer, const struct sheets *sheets)
{
    VECTOR_FOR_EACH (sheet, sheets) {
        if (!(*sheet)->key)
            continue;
        open_value(writer, (*sheet)->key, '[');
        VECTOR_FOR_EACH (row, &(*sheet)->rows)
            put_row(writer, *sheet, *row);
        close_value(writer, ']');
    }
}

static void put_sampling(struct writer *writer, const struct sampling *sampling)
{
    open_value(writer, "sampling", '{');
    put_count(writer, "runs", sampling->runs.count);
    put_number(writer, "rate", sampling->rate);
    put_number(writer, "paused", sampling->paused);
    put_count(writer, "missed_shots", sampling->missed_shots);
    put_count(writer, "late_shots", sampling->late_shots);
    put_count(writer, "samples", sampling->samples);
    put_count(writer, "unreadable_samples", sampling->unreadable);
    put_count(writer, "stackless_samples", sampling->stackless);
    put_count(writer, "cut_samples", sampling->cut_stacks);
    put_count(writer, "mode_unknown_samples", sampling->mode_unknown);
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
    put_number(writer, "duration_s", analysis->sampling.duration_s);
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
    put_number(writer, "user_s", analysis->bias.user);
    put_number(writer, "system_s", analysis->bias.system);
    put_number(writer, "queued_s", analysis->bias.queued);
    put_number(writer, "children_s", analysis->bias.children);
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
            put_sheets(&writer, &section->sheets);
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
