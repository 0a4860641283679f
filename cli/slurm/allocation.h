/* Asks Slurm about a job, and makes the srun command that starts samplers inside it. */
#pragma once

#include "cli/options/options.h"
#include "cli/slurm/command.h"

struct allocation {
    char *id;      /* the plain number, which its tasks have in SLURM_JOB_ID */
    int version;   /* of srun: 2205 for 22.05 */
    char *program; /* this stackshot */
    struct command_line nodes;
};

/* Fails unless it is one running job of this user's. Call allocation_deinit even after an error. */
MUST_CHECK struct error *allocation_init(struct allocation *allocation, const char *job);
void allocation_deinit(struct allocation *allocation);

/* For a sampler on each of the nodes named, or on all when `nodes` is NULL. */
void allocation_command(const struct allocation *allocation, const struct options *options,
                        const char *nodes, size_t count, struct command_line *line);
