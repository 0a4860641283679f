/* Turns a raw sample into a message: resolves it, unwinds it, and has the probes describe it. */
#pragma once

#include "sampler/pipeline/tracked.h"

#include <stdio.h>

/* Zeroed at first, but for the first three. It owns text that samples point to. */
struct sample_builder {
    struct probe_run *run;
    enum stop_mode stop;
    FILE *log;
    struct walk walk;
    struct table strings;
    bool perf_refusal_explained;
};

void sample_builder_deinit(struct sample_builder *builder);

/* Posts the message. Returns whether another shot would give a better sample of this thread. */
bool sample_builder_post(struct sample_builder *builder, struct tracked_process *process,
                         struct tracked_thread *thread, const struct raw_sample *raw);
