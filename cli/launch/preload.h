/*
 * Arranges for a launched command to load the libraries of preload/. These change this process's
 * environment, so call them before the launch and before any thread starts.
 */
#pragma once

#include "sampler/counts/segment.h"

MUST_CHECK struct error *preload_origins(void);
/* Makes `segment`, unless it fails. */
MUST_CHECK struct error *preload_lock_counts(struct lock_segment *segment);
