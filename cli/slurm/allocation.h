/* Asks Slurm about a job, and makes the srun command that starts samplers inside it. */
#pragma once

#include "cli/options/options.h"
#include "cli/slurm/command.h"

#define NOT_HETEROGENEOUS (-1)

/* The nodes that one step can reach: a job's, or those of a component of a heterogeneous one. */
struct component {
    int het_group;     /* or NOT_HETEROGENEOUS */
    size_t first, end; /* in `nodes`, without those that an earlier component has too */
    bool whole;        /* it has no others */
};

struct allocation {
    char *id;      /* the plain number, which its tasks have in SLURM_JOB_ID */
    int version;   /* of srun: 220508 for 22.05.8 */
    char *program; /* this stackshot */
    struct command_line nodes;
    VECTOR(struct component) components;
};

/* Fails unless it is one running job of this user's. Call allocation_deinit even after an error. */
MUST_CHECK struct error *allocation_init(struct allocation *allocation, const char *job);
void allocation_deinit(struct allocation *allocation);

/* For a sampler on each of the component's nodes that are named, or on all when `nodes` is NULL. */
void allocation_command(const struct allocation *allocation, const struct component *component,
                        const struct options *options, const char *nodes, size_t count,
                        struct command_line *line);
