#include "cli/modes/run.h"

#include "cli/files/last_run.h"
#include "cli/files/prune.h"
#include "cli/modes/finish.h"
#include "cli/signals/signals.h"
#include "cli/terminal/message.h"
#include "cli/terminal/progress.h"

struct run_sink {
    struct sink sink;
    const struct options *options;
    struct sampler *sampler;
    struct outputs *outputs;
    struct last_run_writer *last_run;
    struct progress progress;
    uint64_t shots;
};

static void after_shot(struct run_sink *run, const struct shot *shot)
{
    const struct options *options = run->options;
    run->shots++;
    if (options->report.precision > 0 && report_is_precise(outputs_report(run->outputs)))
        sampler_finish(run->sampler, END_DONE);
    /* The terminal is a launched command's. */
    if (!options->quiet && options->mode != MODE_LAUNCH && !options->live)
        progress_update(&run->progress, run->shots, shot->time_ns);
}

static struct error *distribute(struct sink *sink, const struct event *event)
{
    struct run_sink *run = CONTAINER_OF(sink, struct run_sink, sink);
    struct sink *outputs = outputs_sink(run->outputs);
    last_run_write(run->last_run, event);
    TRY(outputs->accept(outputs, event));
    if (event->type == EVENT_SHOT)
        after_shot(run, event->shot);
    return NULL;
}

enum status run_sampler(const struct options *options, struct sampler *sampler,
                        struct outputs *outputs, struct live *live)
{
    struct run_sink run = {.sink.accept = distribute,
                           .options = options,
                           .sampler = sampler,
                           .outputs = outputs,
                           .last_run = last_run_writer_create(outputs_recording(outputs)),
                           .progress = {.shot_limit = options->sampler.shots,
                                        .time_limit_ns = options->sampler.duration_ns}};
    signals_watch(sampler);
    struct error *error =
        live ? live_run(live, sampler, &run.sink) : sampler_run(sampler, &run.sink);
    signals_watch(NULL);
    progress_clear(&run.progress);

    enum status failure = message_error(error);
    enum status status = failure && !run.shots ? failure : finish_run(options, outputs);
    last_run_finish(run.last_run, failure && !run.shots ? NULL : outputs_recording(outputs));
    last_run_writer_destroy(run.last_run);
    prune_outputs(options);
    return failure ? failure : status;
}
