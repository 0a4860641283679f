#include "aggregate/formats/html/results.h"

/* Time is not sampled but cut, so a share of the run by time has no interval. */
static void put_part(struct id_table *ids, struct json_writer *writer,
                     const struct analysis *analysis)
{
    const struct filter *filter = analysis->options.filter;
    enum basis basis = analysis_shown_basis(analysis);
    struct estimate share = analysis_passed(analysis);
    double whole = shot_time_on(analysis->whole, basis);
    if (window_is_set(&filter->window) && whole > 0)
        share.fraction = scope_sums(&analysis->scope, basis).sum / whole;
    AUTO_FREE char *filters = filter_text(filter);
    json_put_text(writer, "filters", filters);
    json_put_bool(writer, "timed", window_is_set(&filter->window));
    json_put_bool(writer, "showIdle", basis == BASIS_ALL);
    json_put_bool(writer, "counted", analysis->lock_counts.counts.count);
    json_put_integer(writer, "shots", (int64_t)analysis->sampling.shots);
    tables_write_cell(ids, writer, "passed", &ESTIMATE_CELL(share));
}

static void put_verdict(struct json_writer *writer, const struct causes *verdict)
{
    json_begin(writer, "verdict", '[');
    VECTOR_FOR_EACH (cause, verdict) {
        json_begin(writer, NULL, '{');
        json_put_text(writer, "text", cause->text);
        json_put_text(writer, "next", cause->next);
        json_put_bool(writer, "alarm", cause->precedence == PRECEDENCE_ALARM);
        json_end(writer, '}');
    }
    json_end(writer, ']');
}

static void put_remarks(struct json_writer *writer, const struct document *document)
{
    json_begin(writer, "findings", '[');
    VECTOR_FOR_EACH (finding, &document->findings) {
        if (!finding->alarm && !finding->always && !finding->stuck)
            continue;
        json_begin(writer, NULL, '{');
        json_put_text(writer, "text", finding->text);
        json_put_integer(writer, "category", finding->category);
        json_put_bool(writer, "alarm", finding->alarm);
        json_end(writer, '}');
    }
    json_end(writer, ']');
    json_begin(writer, "warnings", '[');
    VECTOR_FOR_EACH (warning, &document->warnings.texts)
        json_put_text(writer, NULL, *warning);
    json_end(writer, ']');
}

void results_write(const struct document *document, const struct table_extent *extent,
                   struct id_table *ids, struct json_writer *writer, const char *key)
{
    json_begin(writer, key, '{');
    put_part(ids, writer, document->analysis);
    put_verdict(writer, &document->verdict);
    put_remarks(writer, document);
    json_begin(writer, "views", '[');
    VECTOR_FOR_EACH (section, &document->sections) {
        const struct view *view = section->view;
        json_begin(writer, NULL, '{');
        json_put_text(writer, "name", view->name);
        json_put_bool(writer, "applies",
                      !(view->timed && document->analysis->sampling.dumped) &&
                          (!view->applies || view->applies(document->analysis)));
        tables_write(ids, writer, "tables", &section->tables, extent);
        json_end(writer, '}');
    }
    json_end(writer, ']');
    json_end(writer, '}');
}
