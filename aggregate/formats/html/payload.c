#include "aggregate/formats/html/payload.h"

#include "aggregate/formats/html/columns.h"
#include "aggregate/formats/html/tables.h"
#include "aggregate/formats/json_cells.h"
#include "aggregate/stats/normal.h"
#include "aggregate/views/history/history.h"
#include "base/clock.h"

#include <math.h>

static void put_category(struct json_writer *writer, const struct analysis *analysis,
                         enum category category)
{
    enum basis basis = analysis_basis(analysis, category);
    struct estimate share = analysis_category(analysis, category);
    /* What the widening for bias makes of the bounds that it cannot push out of range. */
    struct estimate doubt = analysis_allow_for_bias(
        analysis, (struct estimate){.fraction = share.fraction, .low = 1, .high = 0}, category,
        basis);
    json_begin(writer, NULL, '{');
    json_put_text(writer, "name", category_name(category));
    json_put_text(writer, "label", category_label(category));
    json_put_bool(writer, "ofAll", basis == BASIS_ALL);
    json_put_estimate(writer, "share", share);
    json_put_number(writer, "biasBelow", 1 - doubt.low);
    json_put_number(writer, "biasAbove", doubt.high);
    json_end(writer, '}');
}

static void put_overview(struct json_writer *writer, const struct analysis *analysis)
{
    AUTO_FREE char *filters = filter_text(analysis->options.filter);
    json_put_text(writer, "version", STACKSHOT_VERSION);
    json_put_bool(writer, "dumped", analysis->sampling.dumped);
    json_put_number(writer, "confidence", analysis->options.confidence);
    json_put_number(writer, "z", normal_two_sided(analysis->options.confidence));
    json_put_bool(writer, "showIdle", analysis_shown_basis(analysis) == BASIS_ALL);
    json_put_text(writer, "filters", filters);
    json_put_estimate(writer, "passed", analysis_passed(analysis));
    json_begin(writer, "categories", '[');
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        put_category(writer, analysis, category);
    json_end(writer, ']');
}

static void put_remarks(struct json_writer *writer, const struct document *document)
{
    json_begin(writer, "verdict", '[');
    VECTOR_FOR_EACH (cause, &document->verdict) {
        if (cause->precedence == PRECEDENCE_ALARM)
            continue;
        json_begin(writer, NULL, '{');
        json_put_text(writer, "kind", cause->kind);
        json_put_text(writer, "text", cause->text);
        json_put_text(writer, "next", cause->next);
        json_end(writer, '}');
    }
    json_end(writer, ']');
    json_begin(writer, "findings", '[');
    VECTOR_FOR_EACH (finding, &document->findings) {
        json_begin(writer, NULL, '{');
        json_put_text(writer, "text", finding->text);
        json_put_integer(writer, "category", finding->category);
        json_put_bool(writer, "alarm", finding->alarm);
        json_put_bool(writer, "always", finding->always || finding->stuck);
        json_end(writer, '}');
    }
    json_end(writer, ']');
    json_begin(writer, "warnings", '[');
    VECTOR_FOR_EACH (warning, &document->warnings.texts)
        json_put_text(writer, NULL, *warning);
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
        struct place place = verdict_place(&activity->verdict);
        json_begin(writer, NULL, '[');
        json_put_integer(writer, NULL, id_table_stack(ids, activity->stack));
        json_put_integer(writer, NULL, activity->verdict.category);
        json_put_integer(writer, NULL, id_table_text(ids, activity->verdict.kind));
        json_put_integer(writer, NULL, (int64_t)activity->samples);
        json_put_number(writer, NULL, activity->seconds);
        json_put_integer(writer, NULL, id_table_text(ids, place.call));
        json_put_integer(writer, NULL, id_table_text(ids, place.function));
        json_put_integer(writer, NULL, id_table_text(ids, place.file));
        json_put_integer(writer, NULL, place.line);
        json_put_integer(writer, NULL, id_table_text(ids, place.caller));
        json_end(writer, ']');
    }
    json_end(writer, ']');
}

void payload_write(const struct document *document, FILE *out)
{
    const struct history *history = document->data.history;
    struct json_writer writer = {.out = out, .indented = true};
    struct id_table ids = {0};
    json_begin(&writer, NULL, '{');
    put_overview(&writer, document->analysis);
    put_remarks(&writer, document);
    tables_write(document, &ids, &writer);
    put_threads(&writer, document->analysis, history);
    put_activities(&writer, &ids, history);
    json_put_number(&writer, "stride", ldexp(1, (int)history->halvings));
    json_put_integer(&writer, "originUs", history->first_ns / MICROSECOND);
    id_table_write(&ids, &writer);
    json_end(&writer, '}');
    id_table_deinit(&ids);
    fputc(0, out);
    columns_write(history, out);
}
