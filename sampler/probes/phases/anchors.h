/* Finds the modules of a process that were built with contrib/stackshot_phase.h, by their note. */
#pragma once

#include "base/table.h"
#include "sampler/probes/phases/reader.h"

/* For one program. A zeroed one has found nothing. */
struct anchor_search {
    struct table modules; /* each one's anchor or 0, so that it is searched once */
    uint64_t generation;  /* of the maps that were searched last */
    struct phase_anchors found;
};

void anchor_search_deinit(struct anchor_search *search);
/* Searches this generation of the maps, once. Returns whether `found` has changed. */
bool anchors_find(struct anchor_search *search, const struct target_reader *target,
                  const struct maps *maps, uint64_t generation);
