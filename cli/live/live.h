/* --live: shows the last seconds of a run on the terminal, from a thread of its own. */
#pragma once

#include "cli/options/options.h"

struct live;

/* Refuses without a terminal, or in a build without ncurses. Call it before sampler_create, and
 * live_destroy even after an error. */
MUST_CHECK struct error *live_create(const struct options *options, struct live **live);
void live_destroy(struct live *live);

/*
 * Runs the sampler into `sink`, as sampler_run does. If the target exits, the view stays until the
 * user leaves it. The terminal is as it was when this returns.
 */
MUST_CHECK struct error *live_run(struct live *live, struct sampler *sampler, struct sink *sink);
