#include "cli/modes/conclude.h"

enum status conclude(const struct options *options, struct outputs *outputs)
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
