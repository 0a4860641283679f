#include "aggregate/formats/html/payload.h"

#include "aggregate/formats/html/columns.h"
#include "aggregate/formats/html/tables.h"
#include "aggregate/stats/normal.h"
#include "aggregate/views/history/history.h"
#include "base/clock.h"

#include <math.h>

static void put_category(struct writer *writer, const struct analysis *analysis,
                         enum category category)
{
    enum basis basis = analysis_basis(analysis, category);
    struct estimate share = analysis_category(analysis, category);
    /* What the widening for bias makes of the bounds that it cannot push out of range. */
    struct estimate doubt = analysis_allow_for_bias(
        analysis, (struct estimate){.fraction = share.fraction, .low = 1, .high = 0}, category,
        basis);
    open_value(writer, NULL, '{');
    put_text(writer, "name", category_name(category));
    put_text(writer, "label", category_label(category));
    put_flag(writer, "ofAll", basis == BASIS_ALL);
    put_estimate(writer, "share", share);
    put_number(writer, "biasBelow", 1 - doubt.low);
    put_number(writer, "biasAbove", doubt.high);
    close_value(writer, '}');
}

static void put_overview(struct writer *writer, const struct analysis *analysis)
{
    AUTO_FREE char *filters = filter_text(analysis->options.filter);
    put_text(writer, "version", STACKSHOT_VERSION);
    put_flag(writer, "dumped", analysis->sampling.dumped);
    put_number(writer, "confidence", analysis->options.confidence);
    put_number(writer, "z", normal_two_sided(analysis->options.confidence));
    put_flag(writer, "showIdle", analysis_shown_basis(analysis) == BASIS_ALL);
    put_text(writer, "filters", filters);
    put_estimate(writer, "passed", analysis_passed(analysis));
    open_value(writer, "categories", '[');
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        put_category(writer, analysis, category);
    close_value(writer, ']');
}

static void put_remarks(struct writer *writer, const struct document *document)
{
    open_value(writer, "findings", '[');
    VECTOR_FOR_EACH (finding, &document->findings) {
        open_value(writer, NULL, '{');
        put_text(writer, "text", finding->text);
        put_count(writer, "category", finding->category);
        put_flag(writer, "alarm", finding->alarm);
        put_flag(writer, "always", finding->always);
        close_value(writer, '}');
    }
    close_value(writer, ']');
    open_value(writer, "warnings", '[');
    VECTOR_FOR_EACH (warning, &document->warnings.texts)
        put_text(writer, NULL, *warning);
    close_value(writer, ']');
}

static void put_threads(struct writer *writer, const struct analysis *analysis,
                        const struct history *history)
{
    open_value(writer, "processes", '[');
    VECTOR_FOR_EACH (process, &analysis->processes) {
        open_value(writer, NULL, '{');
        put_text(writer, "name", (*process)->name);
        put_text(writer, "host", (*process)->host);
        put_count(writer, "pid", (*process)->pid);
        put_count(writer, "rank", (*process)->rank);
        close_value(writer, '}');
    }
    close_value(writer, ']');
    open_value(writer, "threads", '[');
    TABLE_FOR_EACH (struct track, track, &history->tracks) {
        open_value(writer, NULL, '{');
        put_count(writer, "process", track->process->id);
        put_count(writer, "tid", track->tid);
        put_text(writer, "name", track->name);
        close_value(writer, '}');
    }
    close_value(writer, ']');
}

static void put_activities(struct writer *writer, struct id_table *ids,
                           const struct history *history)
{
    open_value(writer, "activities", '[');
    TABLE_FOR_EACH (struct activity, activity, &history->activities) {
        struct place place = verdict_place(&activity->verdict);
        open_value(writer, NULL, '[');
        put_count(writer, NULL, id_table_stack(ids, activity->stack));
        put_count(writer, NULL, activity->verdict.category);
        put_count(writer, NULL, id_table_text(ids, activity->verdict.kind));
        put_count(writer, NULL, (int64_t)activity->samples);
        put_number(writer, NULL, activity->seconds);
        put_count(writer, NULL, id_table_text(ids, place.call));
        put_count(writer, NULL, id_table_text(ids, place.function));
        put_count(writer, NULL, id_table_text(ids, place.file));
        put_count(writer, NULL, place.line);
        put_count(writer, NULL, id_table_text(ids, place.caller));
        close_value(writer, ']');
    }
    close_value(writer, ']');
}

static const struct history *history_of(const struct document *document)
{
    const struct section *section = document->sections.items;
    while (section->view != view_by_name("history"))
        section++;
    return section->state;
}

void payload_write(const struct document *document, FILE *out)
{
    const struct history *history = history_of(document);
    struct writer writer = {.out = out, .first = true};
    struct id_table ids = {0};
    open_value(&writer, NULL, '{');
    put_overview(&writer, document->analysis);
    put_remarks(&writer, document);
    tables_write(document, &ids, &writer);
    put_threads(&writer, document->analysis, history);
    put_activities(&writer, &ids, history);
    put_number(&writer, "stride", ldexp(1, (int)history->halvings));
    put_count(&writer, "originUs", history->first_ns / MICROSECOND);
    id_table_write(&ids, &writer);
    close_value(&writer, '}');
    id_table_deinit(&ids);
    fputc(0, out);
    columns_write(history, out);
}
