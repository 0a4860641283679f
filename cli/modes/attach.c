#include "cli/modes/modes.h"
#include "cli/modes/run.h"
#include "cli/signals/signals.h"
#include "cli/terminal/message.h"

static enum status refuse(const struct options *options, struct error *error)
{
    /* From cron, a job that is not running is no news. */
    if (error->code == ERROR_NO_TARGET && options->quiet && options->sampler.name) {
        error_destroy(error);
        return STATUS_NO_TARGET;
    }
    return message_error(error);
}

int mode_attach(const struct options *options)
{
    struct outputs *outputs;
    struct error *error = outputs_create(options, &(struct inputs){0}, &outputs);
    if (error)
        return message_error(error);
    signals_catch(NULL);
    struct sampler *sampler = NULL;
    error = sampler_create(&options->sampler, &sampler);
    enum status status = error ? refuse(options, error) : run_sampler(options, sampler, outputs);
    if (!error)
        sampler_destroy(sampler);
    outputs_destroy(outputs);
    return status;
}
