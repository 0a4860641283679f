/* Works out a sample's facts, all but its stack and descriptors, from a capture. */
#pragma once

#include "sampler/capture/capture.h"

/* What samples point to, which lasts for the run. Zeroed at first. */
struct fact_store {
    struct table strings;
};

/* What has been learnt about the system call instructions of one program. Zeroed at first. */
struct call_sites {
    struct table by_pc;
};

void fact_store_deinit(struct fact_store *store);
void call_sites_deinit(struct call_sites *sites);

void facts_derive(struct fact_store *store, struct call_sites *sites, const struct capture *capture,
                  struct sample *sample);
