#include "aggregate/formats/html/payload.h"

#include "aggregate/formats/html/columns.h"
#include "aggregate/formats/html/ranges.h"
#include "aggregate/formats/html/sources.h"
#include "aggregate/views/diff/stack_changes.h"
#include "base/clock.h"

#include <math.h>

/* A page with more would be large, and no easier to read. */
static const struct table_extent whole_extent = {
    .rows = 1000, .rows_with_details = 100, .nested_rows = 100, .untitled_columns = true};

static void put_overview(struct json_writer *writer, const struct analysis *analysis)
{
    json_put_text(writer, "version", STACKSHOT_VERSION);
    json_put_bool(writer, "dumped", analysis->sampling.dumped);
    json_put_number(writer, "confidence", analysis->options.confidence);
    json_begin(writer, "categories", '[');
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        json_begin(writer, NULL, '{');
        json_put_text(writer, "name", category_name(category));
        json_put_text(writer, "label", analysis_label(analysis, category));
        json_put_bool(writer, "ofAll", analysis_basis(analysis, category) == BASIS_ALL);
        json_end(writer, '}');
    }
    json_end(writer, ']');
}

static void put_threads(struct json_writer *writer, const struct analysis *analysis,
                        const struct history *history)
{
    json_begin(writer, "processes", '[');
    VECTOR_FOR_EACH (process, &analysis->processes) {
        json_begin(writer, NULL, '{');
        json_put_text(writer, "name", (*process)->name);
        json_put_text(writer, "host", (*process)->host);
        json_put_integer(writer, "pid", (*process)->pid);
        json_put_integer(writer, "rank", (*process)->rank);
        json_end(writer, '}');
    }
    json_end(writer, ']');
    json_begin(writer, "threads", '[');
    TABLE_FOR_EACH (struct kept_thread, thread, &history->threads) {
        json_begin(writer, NULL, '{');
        json_put_integer(writer, "process", thread->process->id);
        json_put_integer(writer, "tid", thread->tid);
        json_put_text(writer, "name", thread->name);
        json_end(writer, '}');
    }
    json_end(writer, ']');
}

static void put_activities(struct json_writer *writer, struct id_table *ids,
                           const struct history *history)
{
    json_begin(writer, "activities", '[');
    TABLE_FOR_EACH (struct activity, activity, &history->activities) {
        json_begin(writer, NULL, '[');
        json_put_integer(writer, NULL, id_table_stack(ids, activity->stack));
        json_put_integer(writer, NULL, activity->verdict.category);
        json_put_integer(writer, NULL, id_table_text(ids, activity->verdict.kind));
        json_put_integer(writer, NULL, (int64_t)activity->samples);
        json_put_number(writer, NULL, activity->seconds);
        json_put_integer(
            writer, NULL,
            id_table_text(ids, awaited_label(category_awaited(activity->verdict.category,
                                                              activity->verdict.kind),
                                             false)));
        json_end(writer, ']');
    }
    json_end(writer, ']');
}

/* What the flame graph of a comparison is drawn from, and the tables that it must agree with. */
static void put_comparison(struct json_writer *writer, struct id_table *ids,
                           const struct document *document)
{
    static const struct table_extent all = {.rows = SIZE_MAX, .untitled_columns = true};
    static const char *const keys[] = {STACK_CHANGES_KEY, BOX_CHANGES_KEY, "diff_baseline",
                                       "diff_categories", "diff_functions"};
    json_begin(writer, "comparison", '[');
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        const struct view_table *table = document_table(document, keys[i]);
        if (table)
            tables_write_one(ids, writer, NULL, table, &all);
    }
    json_end(writer, ']');
}

static void put_clock(struct json_writer *writer, const struct document *document,
                      const struct timed_shots *timed)
{
    const struct history *history = document->data.history;
    int64_t start_ns = document->analysis->options.filter->window.origin_ns;
    json_put_number(writer, "stride", ldexp(1, (int)history->halvings));
    json_put_integer(writer, "originUs", timed->origin_ns / MICROSECOND);
    json_put_integer(writer, "startUs", start_ns / MICROSECOND);
    json_put_integer(writer, "firstSampleUs", history->first_sample_ns / MICROSECOND);
}

void payload_write(const struct document *document, const struct format_style *style, FILE *out)
{
    const struct history *history = document->data.history;
    struct json_writer writer = {0};
    struct id_table ids = {0};
    struct timed_shots timed;
    timed_shots_init(&timed, history, &document->analysis->options.filter->window);
    json_begin(&writer, NULL, '{');
    put_overview(&writer, document->analysis);
    put_clock(&writer, document, &timed);
    results_write(document, &whole_extent, &ids, &writer, "whole");
    put_comparison(&writer, &ids, document);
    put_threads(&writer, document->analysis, history);
    put_activities(&writer, &ids, history);
    ranges_write(document, &timed, &ids, &writer, out);
    sources_write(document, style, &ids, &writer);
    id_table_write(&ids, &writer);
    json_end(&writer, '}');
    fwrite(writer.text.items, 1, writer.text.count, out);
    fputc(0, out);
    columns_write(history, &timed, out);
    json_writer_deinit(&writer);
    id_table_deinit(&ids);
    timed_shots_deinit(&timed);
}
