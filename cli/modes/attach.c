#include "cli/modes/every.h"
#include "cli/modes/finish.h"
#include "cli/modes/modes.h"
#include "cli/modes/run.h"
#include "cli/signals/signals.h"
#include "cli/terminal/message.h"
#include "sampler/proc/files.h"

static enum status attach_every(const struct options *options)
{
    struct series *series;
    struct error *error = proc_check_mount();
    if (!error)
        error = series_create(options, &series);
    if (error)
        return message_error(error);
    signals_catch();
    enum status status = series_run(series, &options->sampler);
    series_destroy(series);
    return status;
}

int mode_attach(const struct options *options)
{
    if (options->every_ns)
        return attach_every(options);
    struct outputs *outputs;
    struct error *error = outputs_create(options, &(struct inputs){0}, &outputs);
    if (error)
        return message_error(error);
    signals_catch();
    struct sampler *sampler = NULL;
    struct live *live = NULL;
    error = options->live ? live_create(options, &live) : NULL;
    if (!error)
        error = sampler_create(&options->sampler, &sampler);
    enum status status =
        error ? finish_refused(options, error) : run_sampler(options, sampler, outputs, live);
    live_destroy(live);
    if (!error)
        sampler_destroy(sampler);
    outputs_destroy(outputs);
    return status;
}
