/* --keep: removes old recordings from the output directories, and nothing else. */
#pragma once

#include "cli/options/options.h"

MUST_CHECK struct error *prune_check(const struct options *options);
/* Does nothing without --keep. Prints what it could not remove. */
void prune_outputs(const struct options *options);
