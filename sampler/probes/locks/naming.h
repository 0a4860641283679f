/* Gives the homes of locks their names, on the thread that names stacks. */
#pragma once

#include "base/table.h"
#include "sampler/messages/queue.h"
#include "sampler/symbols/symbolizer.h"

/* Owns the homes that samples point to. Zeroed at first. */
struct lock_names {
    struct table homes;
    struct table strings;
};

void lock_names_deinit(struct lock_names *names);

/* Completes `sample->lock`, once the sample has its stack. */
void lock_names_apply(struct lock_names *names, struct symbolizer *symbolizer,
                      const struct lock_site *site, struct sample *sample);
