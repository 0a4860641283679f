#include "cli/options/long_job.h"

#include "base/clock.h"

#include <math.h>

int64_t snapshot_length(const struct options *options, unsigned shots)
{
    return llround(fmin(shots / options->sampler.rate * SECOND, (double)options->every_ns / 2));
}

struct error *check_long_job(const struct options *options)
{
    bool remote = options->mode == MODE_JOB;
    if (remote && options->every_ns)
        return error_create(ERROR_USAGE, "--every runs on the nodes: start it there with --local, "
                                         "as the example job.sbatch does, or run --job from cron");
    if (remote && options->report.precision > 0)
        return error_create(ERROR_USAGE, "--precision cannot stop the samplers of --job, which "
                                         "each see one node; use -n or -d");
    if (options->wait_ns && !remote && !options->every_ns)
        return error_create(ERROR_USAGE, "--wait needs --every or --job as well");
    if (options->every_ns && options->sampler.duration_ns > options->every_ns)
        return error_create(ERROR_USAGE, "-d is the length of each snapshot, so it cannot be more "
                                         "than --every; the series ends with the target");
    return NULL;
}
