#include "cli/modes/every.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "cli/files/history.h"
#include "cli/files/last_run.h"
#include "cli/files/paths.h"
#include "cli/files/prune.h"
#include "cli/modes/finish.h"
#include "cli/modes/target_watch.h"
#include "cli/signals/signals.h"
#include "cli/terminal/message.h"

#include <inttypes.h>
#include <malloc.h>
#include <strings.h>

#define DEFAULT_WAIT (300 * SECOND)
#define STARTUP_TIME (2 * SECOND)
#define LONGEST_GRACE (30 * SECOND) /* between two steps of a job */

/* A directory and a Prometheus file get each snapshot by itself; other outputs get them all. */
struct series {
    struct sink sink;
    const struct options *options;
    struct options of_each, of_all;
    struct outputs *each, *all; /* either may be NULL */
    struct report *history;     /* or NULL, if nobody asks of hangs */
    bool all_failed;
    struct last_run_writer *last_run;
    uint64_t taken, lost;
};

static bool is_prometheus(const struct options *options, const char *path)
{
    const struct format *format = NULL;
    error_destroy(format_by_path(path, &format));
    if (!format && (text_ends_with(path, RECORDING_SUFFIX) || !strcasecmp(path, "-")))
        return false;
    const char *name = format ? format->name : options->format;
    return name && strcasecmp(name, "prometheus") == 0;
}

/* Returns whether anything is asked of all the snapshots together. */
static bool divide_outputs(struct series *series)
{
    const struct options *options = series->options;
    struct options *each = &series->of_each, *all = &series->of_all;
    *each = *all = *options;
    each->outputs = all->outputs = (struct word_list){0};
    each->format = each->report.views = each->report.fraction = NULL;
    each->quiet = true;
    each->keep_ns = all->keep_ns = 0;
    VECTOR_FOR_EACH (path, &options->outputs.words) {
        bool gauges = !path_means_directory(*path) && is_prometheus(options, *path);
        if (gauges)
            each->format = "prometheus";
        struct word_list *list =
            gauges || path_means_directory(*path) ? &each->outputs : &all->outputs;
        VECTOR_PUSH(&list->words, *path);
    }
    bool format_taken = each->format && options->format && !all->outputs.words.count &&
                        strcasecmp(options->format, each->format) == 0;
    if (format_taken || (options->format && each->outputs.words.count &&
                         strcasecmp(options->format, "recording") == 0))
        all->format = NULL;
    bool wanted = all->outputs.words.count || !each->outputs.words.count || all->format ||
                  all->report.views || all->report.fraction || all->report.baseline;
    each->report.baseline = NULL;
    for (enum filter_kind kind = 0; kind < FILTER_COUNT && wanted && !each->format; kind++)
        each->report.filters[kind] = NULL;
    return wanted;
}

static struct error *open_each(struct series *series, const struct inputs *inputs)
{
    if (!series->of_each.outputs.words.count)
        return NULL;
    return outputs_create(&series->of_each, inputs, &series->each);
}

static void close_each(struct series *series)
{
    outputs_destroy(series->each);
    series->each = NULL;
}

/* The baseline is read for the other outputs, and must be safe from these too. */
static struct error *check_each(struct series *series)
{
    struct inputs baseline = {0};
    if (series->options->report.baseline)
        error_destroy(inputs_add(&baseline, series->options->report.baseline));
    struct error *error = open_each(series, &baseline);
    close_each(series);
    inputs_deinit(&baseline);
    return error;
}

/* An output that fails has said so, and the next snapshot may fare better. */
static bool feed(struct outputs *outputs, const struct event *event)
{
    struct sink *sink = outputs_sink(outputs);
    struct error *error = sink->accept(sink, event);
    error_destroy(error);
    return !error;
}

static struct error *distribute(struct sink *sink, const struct event *event)
{
    struct series *series = CONTAINER_OF(sink, struct series, sink);
    last_run_write(series->last_run, event);
    struct sink *history = series->history ? report_sink(series->history) : NULL;
    if (history)
        error_destroy(history->accept(history, event));
    if (series->each)
        feed(series->each, event);
    if (series->all && !feed(series->all, event))
        series->all_failed = true;
    return NULL;
}

struct error *series_create(const struct options *options, struct series **result)
{
    *result = NULL;
    TRY(prune_check(options));
    struct series *series = NEW(struct series);
    *series = (struct series){.sink.accept = distribute, .options = options};
    bool wanted = divide_outputs(series);
    struct error *error = check_each(series);
    if (!error && (options->fail_on_hang || series->of_each.format))
        error = history_create(options, &series->history);
    series->of_each.report.history = series->history;
    if (!error && wanted)
        error = outputs_create(&series->of_all, &(struct inputs){0}, &series->all);
    if (error)
        series_destroy(series);
    else
        *result = series;
    return error;
}

void series_destroy(struct series *series)
{
    if (!series)
        return;
    outputs_destroy(series->all);
    report_destroy(series->history);
    VECTOR_DEINIT(&series->of_each.outputs.words);
    VECTOR_DEINIT(&series->of_all.outputs.words);
    free(series);
}

bool series_uses_stdout(const struct series *series)
{
    return series->all && outputs_use_stdout(series->all);
}

static const char *recording_of(const struct outputs *outputs)
{
    return outputs ? outputs_recording(outputs) : NULL;
}

static void record(struct series *series, struct sampler *sampler)
{
    if (series->history)
        report_begin_present(series->history);
    bool whole = !message_error(open_each(series, &(struct inputs){0}));
    series->last_run = last_run_writer_create(recording_of(series->each));
    signals_watch(sampler);
    whole &= !message_error(sampler_run(sampler, &series->sink));
    signals_watch(NULL);
    if (series->each)
        whole &= outputs_finish(series->each);
    last_run_finish(series->last_run, recording_of(series->each));
    last_run_writer_destroy(series->last_run);
    close_each(series);
    series->taken++;
    series->lost += !whole;
}

static struct error *take_snapshot(struct series *series, const struct sampler_options *options)
{
    struct sampler *sampler;
    TRY(sampler_create(options, &sampler));
    record(series, sampler);
    sampler_destroy(sampler);
    prune_outputs(series->options);
    /* The memory is the job's until the next snapshot. */
    malloc_trim(0);
    return NULL;
}

/*
 * One instant in each period of the wall clock, so that a job with a rhythm of its own is not
 * always met in one phase. It looks random, yet every node works out the same one.
 */
static int64_t next_instant(int64_t period_ns)
{
    int64_t now_ns = clock_read(CLOCK_REALTIME);
    for (int64_t period = now_ns / period_ns;; period++) {
        uint64_t mixed = digest_word(digest_word(DIGEST_START, (uint64_t)period), DIGEST_START);
        int64_t instant_ns = period * period_ns + (int64_t)(mixed % (uint64_t)period_ns);
        if (instant_ns > now_ns)
            return clock_now() + (instant_ns - now_ns);
    }
}

static void await_start(const struct options *options, struct target_watch *watch)
{
    const char *sought = watch->options.name ? watch->options.name : watch->options.job;
    if (!sought || watch->options.pid_count || target_watch_has_target(watch))
        return;
    int64_t wait_ns = options->wait_ns ? options->wait_ns : DEFAULT_WAIT;
    AUTO_FREE char *length = duration_text((double)wait_ns / SECOND);
    if (!options->quiet)
        message("waiting up to %s for %s to start", length, sought);
    target_watch_await(watch, clock_now() + wait_ns);
}

/* A launched command goes on whatever stackshot does, and so is watched to its end. */
static bool must_fail(const struct series *series)
{
    return series->options->fail_on_hang && !series->options->command &&
           report_has_alarm(series->history);
}

/* Only the first snapshot's refusal ends the series: later ones may pass. */
static struct error *take_all(struct series *series, struct target_watch *watch)
{
    int64_t period_ns = series->options->every_ns;
    int64_t grace_ns = period_ns < LONGEST_GRACE ? period_ns : LONGEST_GRACE;
    await_start(series->options, watch);
    target_watch_await_age(watch, period_ns < STARTUP_TIME ? period_ns : STARTUP_TIME);
    TRY(take_snapshot(series, &watch->options));
    while ((series->of_each.outputs.words.count || !series->all_failed) && !must_fail(series) &&
           target_watch_sleep(watch, next_instant(period_ns), grace_ns)) {
        struct error *error = take_snapshot(series, &watch->options);
        if (error && error->code != ERROR_NO_TARGET)
            message("%s", error->message);
        error_destroy(error);
    }
    return NULL;
}

enum status series_run(struct series *series, const struct sampler_options *targets)
{
    struct target_watch watch;
    target_watch_init(&watch, targets);
    struct error *error = take_all(series, &watch);
    target_watch_deinit(&watch);
    if (error)
        return finish_refused(series->options, error);
    if (series->lost)
        message("%" PRIu64 " of %" PRIu64 " snapshots could not be written in full", series->lost,
                series->taken);
    enum status status = series->all ? finish_run(&series->of_all, series->all) : STATUS_DONE;
    if (status == STATUS_DONE && must_fail(series))
        return STATUS_HANG;
    return series->lost == series->taken ? STATUS_FAILED : status;
}
