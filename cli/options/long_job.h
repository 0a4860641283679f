/* What --every, --keep, --wait and --job ask of the other options. */
#pragma once

#include "cli/options/options.h"

/* The time for that many shots, or half the period. Snapshots of one length weigh the same. */
int64_t snapshot_length(const struct options *options, unsigned shots);
MUST_CHECK struct error *check_long_job(const struct options *options);
