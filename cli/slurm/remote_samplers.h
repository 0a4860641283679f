/* Starts a sampler on every node of a job, and gathers their recordings. */
#pragma once

#include "cli/slurm/allocation.h"

struct remote_node {
    const char *name;
    VECTOR(char) recording;
    char *failure; /* why the recording is missing or unfinished, or NULL */
    bool no_task;  /* that is why */
    bool finished; /* nothing more is expected of it */
    int64_t last_output_ns;
};

struct remote_samplers {
    struct remote_node *nodes;
    size_t count;
    bool cut_short; /* sampling was ended, since the recordings had filled 1 GiB */
};

/* Fails only if srun cannot be started at all. Call remote_samplers_deinit even then. */
MUST_CHECK struct error *remote_samplers_run(struct remote_samplers *samplers,
                                             const struct allocation *allocation,
                                             const struct options *options);
void remote_samplers_deinit(struct remote_samplers *samplers);
