/* The last step of every mode. */
#pragma once

#include "cli/files/outputs.h"
#include "cli/status.h"

/* Finishes the outputs, and holds the report against the thresholds that were given. */
enum status finish_run(const struct options *options, struct outputs *outputs);
/* When there was nothing to sample, or no way to. Prints and destroys `error`. */
enum status finish_refused(const struct options *options, struct error *error);
