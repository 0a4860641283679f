#include "aggregate/formats/html/payload.h"

#include "aggregate/formats/html/tables.h"
#include "aggregate/stats/normal.h"
#include "aggregate/views/history/history.h"
#include "base/clock.h"

#include <math.h>

static void put_category(struct writer *writer, const struct analysis *analysis,
                         enum category category)
{
    enum basis basis = analysis_basis(analysis, category);
    /* What the widening for bias makes of the bounds that it cannot push out of range. */
    struct estimate doubt =
        analysis_allow_for_bias(analysis, (struct estimate){.low = 1, .high = 0}, category, basis);
    open_value(writer, NULL, '{');
    put_text(writer, "name", category_name(category));
    put_text(writer, "label", category_label(category));
    put_flag(writer, "ofAll", basis == BASIS_ALL);
    put_estimate(writer, "share", analysis_category(analysis, category));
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

static void put_activities(struct writer *writer, struct glossary *glossary,
                           const struct history *history)
{
    open_value(writer, "activities", '[');
    TABLE_FOR_EACH (struct activity, activity, &history->activities) {
        struct place place = verdict_place(&activity->verdict);
        open_value(writer, NULL, '[');
        put_count(writer, NULL, glossary_stack(glossary, activity->stack));
        put_count(writer, NULL, activity->verdict.category);
        put_count(writer, NULL, glossary_text(glossary, activity->verdict.kind));
        put_count(writer, NULL, (int64_t)activity->samples);
        put_number(writer, NULL, activity->seconds);
        put_count(writer, NULL, glossary_text(glossary, place.call));
        put_count(writer, NULL, glossary_text(glossary, place.function));
        put_count(writer, NULL, glossary_text(glossary, place.file));
        put_count(writer, NULL, place.line);
        put_count(writer, NULL, glossary_text(glossary, place.caller));
        close_value(writer, ']');
    }
    close_value(writer, ']');
}

static int by_time(const void *left, const void *right)
{
    const struct kept_shot *a = left, *b = right;
    if (a->unix_ns != b->unix_ns)
        return a->unix_ns < b->unix_ns ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

/* Like values side by side, and steps for values that climb, compress several times better. */
#define PUT_COLUMN(key, loops, value, as_steps)               \
    do {                                                      \
        int64_t before = 0;                                   \
        open_value(writer, key, '[');                         \
        loops                                                 \
        {                                                     \
            put_count(writer, NULL, (int64_t)(value)-before); \
            before = (as_steps) ? (int64_t)(value) : 0;       \
        }                                                     \
        close_value(writer, ']');                             \
    } while (0)
#define EACH_SHOT for (const struct kept_shot *shot = shots; shot < shots + count; shot++)
#define EACH_SAMPLE                                                          \
    EACH_SHOT for (const struct kept_sample *sample = samples + shot->first; \
                   sample < samples + shot->first + shot->count; sample++)

static void put_shots(struct writer *writer, const struct kept_shot *shots, size_t count,
                      int64_t origin_us)
{
    put_count(writer, "originUs", origin_us);
    open_value(writer, "shots", '{');
    PUT_COLUMN("stepUs", EACH_SHOT, shot->unix_ns / MICROSECOND - origin_us, true);
    PUT_COLUMN("weightNs", EACH_SHOT, shot->weight_ns, false);
    PUT_COLUMN("run", EACH_SHOT, shot->run, false);
    PUT_COLUMN("snapshot", EACH_SHOT, shot->snapshot, false);
    PUT_COLUMN("count", EACH_SHOT, shot->count, false);
    close_value(writer, '}');
}

static void put_samples(struct writer *writer, const struct kept_shot *shots, size_t count,
                        const struct kept_sample *samples)
{
    open_value(writer, "samples", '{');
    PUT_COLUMN("threadStep", EACH_SAMPLE, sample->track->id, true);
    PUT_COLUMN("activity", EACH_SAMPLE, sample->activity, false);
    PUT_COLUMN("cpu", EACH_SAMPLE, sample->cpu, false);
    PUT_COLUMN("holder", EACH_SAMPLE, sample->holder, false);
    PUT_COLUMN("state", EACH_SAMPLE, 2 * sample->holder_status + sample->queued, false);
    close_value(writer, '}');
}

static void put_history(struct writer *writer, const struct history *history)
{
    size_t count = history->shots.count;
    AUTO_FREE struct kept_shot *shots = xcalloc(count + 1, sizeof *shots);
    for (size_t i = 0; i < count; i++)
        shots[i] = history->shots.items[i];
    qsort(shots, count, sizeof *shots, by_time);
    put_number(writer, "stride", ldexp(1, (int)history->halvings));
    put_shots(writer, shots, count, history->first_ns / MICROSECOND);
    put_samples(writer, shots, count, history->samples.items);
}

void payload_write(const struct document *document, FILE *out)
{
    struct writer writer = {.out = out, .first = true};
    struct glossary glossary = {0};
    open_value(&writer, NULL, '{');
    put_overview(&writer, document->analysis);
    put_remarks(&writer, document);
    tables_write(document, &glossary, &writer);
    VECTOR_FOR_EACH (section, &document->sections) {
        if (section->view != view_by_name("history"))
            continue;
        put_threads(&writer, document->analysis, section->state);
        put_activities(&writer, &glossary, section->state);
        put_history(&writer, section->state);
    }
    glossary_write(&glossary, &writer);
    close_value(&writer, '}');
    glossary_deinit(&glossary);
}
