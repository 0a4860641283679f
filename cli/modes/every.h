/* --every: one snapshot after another, until the targets end. */
#pragma once

#include "cli/files/outputs.h"
#include "cli/status.h"

struct series;

/* Checks every output, as outputs_create does. */
MUST_CHECK struct error *series_create(const struct options *options, struct series **series);
void series_destroy(struct series *series);

bool series_uses_stdout(const struct series *series);

/* Takes the snapshots, then finishes the outputs. Prints its errors. */
enum status series_run(struct series *series, const struct sampler_options *targets);
