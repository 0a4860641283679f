/* What the processes that drive a GPU or read a data loader are doing, each taken as a whole. */
#pragma once

#include "aggregate/analysis/observation.h"
#include "aggregate/views/place_votes.h"

/* Where a process's threads differ, the latest of these counts. */
enum host_state {
    HOST_IDLE,
    HOST_WORKING,   /* in its own code, or in I/O */
    HOST_LAUNCHING, /* in any call to the GPU's runtime that does not wait */
    HOST_COMMUNICATING,
    HOST_LOADING,
    HOST_WAITING, /* for its GPU */
    HOST_STATES,
};

/* A zeroed one is empty. A process counts from its first sign of a GPU or a loader. */
struct host_time {
    struct scope scope;
    struct share shares[HOST_STATES];
    struct place_votes places[HOST_STATES];
    double script_s;            /* of HOST_WORKING, with a script's line as the site */
    double copying_s;           /* of HOST_WAITING, in a copy */
    double unnamed_s;           /* of HOST_WAITING, running in a call that has no name */
    double fetching_s;          /* of HOST_LOADING, in which it runs the loader's code itself */
    struct place_votes workers; /* where its children are within a fetch */
    double workers_s;
    bool gpu, called_gpu, cpu_device, nccl, loader; /* some process had a sign of that */

    VECTOR(bool) involved;       /* by the process's id */
    VECTOR(struct host) by_slot; /* of the process */
    VECTOR(uint32_t) in_shot;    /* slots */
};
