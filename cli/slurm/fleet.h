/* Starts a sampler on every node of a job, and gathers their recordings. */
#pragma once

#include "cli/slurm/allocation.h"

struct fleet_node {
    const char *name;
    VECTOR(char) recording;
    char *failure; /* why the recording is missing or unfinished, or NULL */
    bool no_task;  /* that is why */
    bool settled;  /* nothing more is expected of it */
    int64_t heard_ns;
};

struct fleet {
    struct fleet_node *nodes;
    size_t count;
    bool cut_short; /* sampling was ended, since the recordings had filled 1 GiB */
};

/* Fails only if srun cannot be started at all. Call fleet_deinit even then. */
MUST_CHECK struct error *fleet_gather(struct fleet *fleet, const struct allocation *allocation,
                                      const struct options *options);
void fleet_deinit(struct fleet *fleet);
