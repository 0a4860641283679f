/* A made-up parallel job, whose ranks a test places by hand and then samples. */
#pragma once

#include "tests/unit/support/scene.h"
#include "tests/unit/support/seeded.h"

#define JOB_RANKS 4
#define MINUTE (60 * SECOND)
#define JOB_START (1700000000 * SECOND)

struct made_rank {
    const char *frames, *other_frames; /* it is at the latter in this share of the shots: */
    double other_share;
    struct sample sample; /* all but its thread and stack */
    struct resources resources;
    int shots_a_call; /* if not 0, its callers' variables change that often */
    uint64_t wakes;   /* in each run */
    bool unsampled;
    bool ends; /* with the next run */
};

struct made_job {
    struct scene *scene;
    struct seeded random;
    struct made_rank ranks[JOB_RANKS];
    struct process process; /* the pattern for all: rank N has its pid plus N */
    const char *host;
    unsigned runs;
    double contended; /* the share of samples in which another sampler holds the thread */
};

/* Every rank is at `frames`. */
void made_job_init(struct made_job *job, struct report_options options, const char *frames);
/* One run, that long after JOB_START. */
void made_job_sample(struct made_job *job, int64_t after_ns, int shots);
/* A text or a number in its JSON report. */
const char *made_job_text(struct made_job *job, const char *path);
double made_job_number(struct made_job *job, const char *path);
size_t made_job_length(struct made_job *job, const char *path);
