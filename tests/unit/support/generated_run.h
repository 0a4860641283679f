/* Makes up runs that keep the contract of base/sample.h, the same for the same plan. */
#pragma once

#include "base/sink.h"

struct run_plan {
    uint64_t seed;               /* also decides the run's id, host and start */
    unsigned processes, threads; /* threads in each process */
    unsigned shots;
    /* If not 0, the run is of node `seed` in a job with this many ranks. All nodes run one program.
     */
    unsigned job_ranks;
    int64_t period_ns; /* 0 for 20 ms */
    unsigned stacks;   /* distinct ones; 0 for 12 */
    /* The first thread of a process runs, and changes at every shot. Chances for each shot: */
    double change; /* that another thread changes */
    double
        churn; /* that a thread ends or is renamed, a process is replaced, or the order changes */
};

/* A small plan whose every member is drawn from the seed. */
struct run_plan run_plan_draw(uint64_t seed);
MUST_CHECK struct error *run_generate(const struct run_plan *plan, struct sink *sink);
