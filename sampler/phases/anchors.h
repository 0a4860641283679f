/* Finds the modules of a process that were built with contrib/stackshot_phase.h, by their note. */
#pragma once

#include "base/table.h"
#include "sampler/phases/reader.h"
#include "sampler/target/maps.h"

/* For one program, and the walker alone. A zeroed one is empty. */
struct anchors {
    struct table modules; /* each one's anchor or 0, so that it is searched once */
    uint64_t generation;  /* of the maps that were searched last */
};

void anchors_deinit(struct anchors *anchors);
/* Tells `reader` of the anchors, unless this generation of the maps has been searched. */
void anchors_find(struct anchors *anchors, pid_t tid, const struct maps *maps, uint64_t generation,
                  struct phase_reader *reader);
