/*
 * Takes the one shot of a core: it plays the capture process's part, and hands raw samples to the
 * same stages and probes as for a live process.
 */
#pragma once

#include "sampler/core/missing.h"
#include "sampler/pipeline/sample_builder.h"

/* What the cores of one run share. */
struct core_shot {
    struct probe_run run;
    request_list requests;
    struct probe_states probes;
    struct sample_builder builder;
    struct image_cache *images;
    struct missing missing;
    struct raw_sample *draft;
    VECTOR(struct message) endings; /* of threads and processes, to be posted after the run's */
    /* Empties the queue. */
    void (*drain)(struct core_shot *shot);
};

void core_shot_init(struct core_shot *shot, FILE *log, void (*drain)(struct core_shot *shot));
/* Not before the sink has had its last sample. */
void core_shot_deinit(struct core_shot *shot);

/* Posts a sample of each thread. Nothing that is posted points into `core`. */
void core_shot_add(struct core_shot *shot, const struct core_target *core);
