#include "cli/modes/run.h"

#include "cli/files/last_run.h"
#include "cli/files/prune.h"
#include "cli/modes/conclude.h"
#include "cli/signals/signals.h"
#include "cli/terminal/message.h"
#include "cli/terminal/progress.h"

struct hub {
    struct sink sink;
    const struct options *options;
    struct sampler *sampler;
    struct outputs *outputs;
    struct last_run_keeper *keeper;
    struct progress progress;
    uint64_t shots;
};

static void after_shot(struct hub *hub, const struct shot *shot)
{
    const struct options *options = hub->options;
    hub->shots++;
    if (options->report.precision > 0 && report_is_precise(outputs_report(hub->outputs)))
        sampler_finish(hub->sampler, END_DONE);
    /* The terminal is a launched command's. */
    if (!options->quiet && options->mode != MODE_LAUNCH && !options->live)
        progress_update(&hub->progress, hub->shots, shot->time_ns);
}

static struct error *distribute(struct sink *sink, const struct event *event)
{
    struct hub *hub = CONTAINER_OF(sink, struct hub, sink);
    struct sink *outputs = outputs_sink(hub->outputs);
    last_run_keep(hub->keeper, event);
    TRY(outputs->accept(outputs, event));
    if (event->type == EVENT_SHOT)
        after_shot(hub, event->shot);
    return NULL;
}

enum status run_sampler(const struct options *options, struct sampler *sampler,
                        struct outputs *outputs, struct live *live)
{
    struct hub hub = {.sink.accept = distribute,
                      .options = options,
                      .sampler = sampler,
                      .outputs = outputs,
                      .keeper = last_run_keeper_create(outputs_recording(outputs)),
                      .progress = {.shot_limit = options->sampler.shots,
                                   .time_limit_ns = options->sampler.duration_ns}};
    signals_watch(sampler);
    struct error *error =
        live ? live_run(live, sampler, &hub.sink) : sampler_run(sampler, &hub.sink);
    signals_watch(NULL);
    progress_clear(&hub.progress);

    enum status failure = message_error(error);
    enum status status = failure && !hub.shots ? failure : conclude(options, outputs);
    last_run_finish(hub.keeper, failure && !hub.shots ? NULL : outputs_recording(outputs));
    last_run_keeper_destroy(hub.keeper);
    prune_outputs(options);
    return failure ? failure : status;
}
