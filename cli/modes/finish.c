#include "cli/modes/finish.h"

#include "cli/terminal/message.h"

enum status finish_run(const struct options *options, struct outputs *outputs)
{
    if (!outputs_finish(outputs))
        return STATUS_FAILED;
    if (options->fail_on_hang && report_has_alarm(outputs_report(outputs)))
        return STATUS_HANG;
    struct estimate share;
    if (options->fail_above >= 0 && report_fraction(outputs_report(outputs), &share) &&
        share.low > options->fail_above)
        return STATUS_THRESHOLD;
    return STATUS_DONE;
}

enum status finish_refused(const struct options *options, struct error *error)
{
    /* From cron, a job that is not running is no news. */
    if (error->code == ERROR_NO_TARGET && options->quiet &&
        (options->sampler.name || options->job)) {
        error_destroy(error);
        return STATUS_NO_TARGET;
    }
    return message_error(error);
}
