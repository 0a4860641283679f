/* Warns of processes that take part in a job, but whose rank is not known. */
#pragma once

#include "aggregate/analysis/observation.h"
#include "aggregate/analysis/warnings.h"

void unnumbered_warn(struct known_process *const *processes, size_t count, bool dumped,
                     struct warnings *warnings);
