#include "aggregate/report/range_reports.h"

#include "aggregate/recording/recording.h"
#include "aggregate/report/report.h"
#include "base/clock.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_RECORDING (64 << 20)
/* Of the reports that one reading feeds, and that are in memory together: their number and cost. */
#define BATCH 16
#define BATCH_COST 60000000

/* What a report spends on each thing, in the units of `struct range_source`. */
#define COST_OF_REPORT 100000
#define COST_OF_SAMPLE 15
#define COST_OF_RUNNING_FRAME 3 /* in a sample that repeats the one before */
#define COST_OF_CHANGED_FRAME 20
#define COST_OF_DISTINCT_FRAME 2000

struct range_reports {
    struct range_source source;
    struct report_options options;
    char *ends[2]; /* the texts for --from and --to in those */
    int fd;
    struct recording_writer *writer; /* NULL once it has been given up */
    uint64_t samples_cost;
    bool in_run;
};

struct batch {
    struct sink sink;
    struct report *reports[BATCH];
    size_t count;
};

static struct error *feed_batch(struct sink *sink, const struct event *event)
{
    struct batch *batch = CONTAINER_OF(sink, struct batch, sink);
    for (size_t i = 0; i < batch->count; i++) {
        struct sink *report = report_sink(batch->reports[i]);
        TRY(report->accept(report, event));
    }
    return NULL;
}

static struct error *fill_batch(const struct range_reports *ranges, const struct time_range *times,
                                size_t count, struct rules *rules, struct batch *batch)
{
    static const struct format all_views = {.shows_views = true, .every_view = true};
    const struct format *format = &all_views;
    for (; batch->count < count; batch->count++, times++) {
        struct report_options options = ranges->options;
        options.parsed_rules = rules;
        if (times->from)
            options.filters[FILTER_FROM] = times->from;
        if (times->to)
            options.filters[FILTER_TO] = times->to;
        TRY(report_create(&options, &format, 1, &batch->reports[batch->count]));
    }
    lseek(ranges->fd, 0, SEEK_SET);
    struct error *error = recording_read(ranges->fd, "the run", &batch->sink);
    lseek(ranges->fd, 0, SEEK_END);
    return error;
}

static void visit_ranges(const struct range_source *source, const struct time_range *times,
                         size_t count, range_visitor *visitor, void *context)
{
    const struct range_reports *ranges = CONTAINER_OF(source, struct range_reports, source);
    struct rules *rules = NULL;
    struct table matches = {0};
    struct error *error = rules_create(ranges->options.rules, ranges->options.rules_source, &rules);
    if (!error)
        rules->known_matches = &matches;
    size_t size = BATCH_COST / source->cost + 1;
    size = size < BATCH ? size : BATCH;
    for (size_t first = 0; first < count && !error; first += size) {
        struct batch batch = {.sink.accept = feed_batch};
        error = fill_batch(ranges, times + first, count - first < size ? count - first : size,
                           rules, &batch);
        for (size_t i = 0; i < batch.count; i++) {
            if (!error)
                visitor(report_preview(batch.reports[i], NULL), first + i, context);
            report_destroy(batch.reports[i]);
        }
    }
    error_destroy(error);
    rules_destroy(rules);
    table_deinit(&matches);
}

struct range_reports *range_reports_create(const struct report_options *options)
{
    struct range_reports *ranges = NEW(struct range_reports);
    *ranges = (struct range_reports){.source.visit = visit_ranges,
                                     .options = *options,
                                     .fd = memfd_create("ranges", MFD_CLOEXEC)};
    ranges->options.baseline = NULL;
    ranges->options.baseline_period = (struct period){0};
    ranges->options.history = NULL;
    ranges->options.history = NULL;
    if (ranges->fd >= 0)
        ranges->writer = recording_writer_create(ranges->fd, "the run");
    return ranges;
}

static void give_up(struct range_reports *ranges)
{
    recording_writer_destroy(ranges->writer);
    ranges->writer = NULL;
    cleanup_close(&ranges->fd);
    ranges->fd = -1;
}

void range_reports_destroy(struct range_reports *ranges)
{
    if (!ranges)
        return;
    give_up(ranges);
    free(ranges->ends[0]);
    free(ranges->ends[1]);
    free(ranges);
}

static uint64_t cost_of(const struct sample *sample)
{
    uint64_t each = !sample->repeated                ? COST_OF_CHANGED_FRAME
                    : sample->state == STATE_RUNNING ? COST_OF_RUNNING_FRAME
                                                     : 0;
    return COST_OF_SAMPLE + each * (sample->stack ? sample->stack->depth : 1);
}

void range_reports_add(struct range_reports *ranges, const struct event *event)
{
    ranges->in_run |= event->type == EVENT_RUN_BEGIN;
    /* Lock counts have no times, and so belong to no range. */
    if (!ranges->writer || !ranges->in_run || event->type == EVENT_LOCK_COUNT ||
        event->type == EVENT_LOCK_MISUSE)
        return;
    ranges->in_run = event->type != EVENT_RUN_END;
    for (size_t i = 0; event->type == EVENT_SHOT && i < event->shot->count; i++)
        ranges->samples_cost += cost_of(event->shot->samples[i]);
    struct sink *sink = recording_writer_sink(ranges->writer);
    struct error *error = sink->accept(sink, event);
    if (error || (event->type == EVENT_RUN_BEGIN && event->run->dumped) ||
        ranges->samples_cost > RANGE_COST_LIMIT ||
        recording_writer_size(ranges->writer) > LARGEST_RECORDING)
        give_up(ranges);
    error_destroy(error);
}

/* A time such as -10m would mean a later one when it is read again. The caller frees it. */
static char *lasting_end(const struct filter *filter, enum filter_kind kind)
{
    const struct window *window = &filter->window;
    struct moment moment = kind == FILTER_FROM ? window->from : window->to;
    if (moment.form != MOMENT_DATE)
        return xstrdup(filter->given[kind]);
    int64_t ns = moment.ns - window->origin_ns;
    return ns > 0 ? xasprintf("%" PRId64 ".%06" PRId64 "s", ns / SECOND, ns % SECOND / MICROSECOND)
                  : NULL;
}

const struct range_source *range_reports_source(struct range_reports *ranges,
                                                const struct analysis *analysis)
{
    const struct filter *filter = analysis->options.filter;
    for (enum filter_kind kind = FILTER_FROM; kind <= FILTER_TO; kind++) {
        char **end = &ranges->ends[kind - FILTER_FROM];
        free(*end);
        ranges->options.filters[kind] = *end = lasting_end(filter, kind);
    }
    ranges->source.cost = COST_OF_REPORT + ranges->samples_cost +
                          COST_OF_DISTINCT_FRAME * table_count(&analysis->catalog.frames);
    return ranges->writer && !ranges->in_run && ranges->source.cost <= RANGE_COST_LIMIT
               ? &ranges->source
               : NULL;
}
