/* Gives copied Python frames their function, file and line. */
#pragma once

#include "sampler/probes/python/stack_copy.h"

/* What a run's frames are named. A zeroed one is empty. */
struct python_names {
    struct table strings;
    struct table locations; /* struct script_location, each once */
    size_t bytes;
    bool full; /* names that are new count as one */
};

void python_names_deinit(struct python_names *names);

/* Fills in one location for each frame. They last as long as `names`. */
void python_names_find(struct python_names *names, const struct python_layout *layout,
                       const struct python_copy *copy, struct location *locations);
