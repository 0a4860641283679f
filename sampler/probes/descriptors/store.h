/* The one lasting copy of each descriptor and watched set of a run. */
#pragma once

#include "base/table.h"
#include "sampler/probes/descriptors/origins.h"
#include "sampler/symbols/symbolizer.h"

/* A zeroed one is empty. */
struct descriptor_store {
    struct table descriptors, watches, strings, origins;
};

void descriptor_store_deinit(struct descriptor_store *store);

/* A server makes sockets without end. Once it is full, a new one is known by its kind alone. */
bool descriptor_store_is_full(const struct descriptor_store *store);

/* The strings of `draft` may be raw, and `origin` NULL. */
const struct descriptor *descriptor_store_keep(struct descriptor_store *store,
                                               const struct descriptor *draft,
                                               const struct origin *origin);
/* NULL once there are too many. */
const struct watched_set *descriptor_store_watch(struct descriptor_store *store, uint32_t total,
                                                 const struct descriptor *const *descriptors,
                                                 uint32_t count);

/* For the thread that names frames: gives the sample's descriptors their `origin`. */
void descriptor_store_name_origins(struct symbolizer *symbolizer, const struct sample *sample);
