/* One run of the sampler, fed to the outputs, the progress line and the last run. */
#pragma once

#include "cli/files/outputs.h"
#include "cli/live/live.h"
#include "cli/status.h"

/* Samples, then finishes the outputs. Prints its errors. What was taken before a failure is still
 * reported. */
enum status run_sampler(const struct options *options, struct sampler *sampler,
                        struct outputs *outputs, struct live *live);
