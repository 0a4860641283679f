/* The sampler's face: choose targets, then feed a sink with shots of them. */
#pragma once

#include "base/sink.h"
#include "sampler/capture_process.h"

#include <stdio.h>
#include <sys/types.h>

struct sampler;

struct sampler_options {
    /* The targets. At least one of pids, name, job, launched and all is given. */
    const pid_t *pids;
    size_t pid_count;
    const char *name; /* a process name, or a shell pattern for one */
    const char *job;  /* a scheduler's id: its tasks on this host, or those of them with `name` */
    pid_t launched;   /* the run ends with it; 0 for none */
    struct capture_process *capture; /* NULL to have one started for this run */
    bool all;                        /* every process that may be sampled, present and future */
    bool children;
    bool counters; /* count hardware events */
    bool origins;  /* read what the library of preload/origins has noted */
    const struct lock_segment *lock_segment; /* whose counts end the run; or NULL */

    enum stop_mode stop;
    double rate;         /* shots a second */
    uint64_t shots;      /* 0 for no limit */
    int64_t duration_ns; /* 0 for no limit */
    double max_overhead; /* the share of the target's time that shots may take, 0 to 1 */

    const char *const *debuginfo_dirs;
    size_t debuginfo_dir_count;
    bool debuginfod;

    FILE *log; /* for what is decided about each thread, or NULL */
};

/*
 * Finds the targets and checks that they can be sampled; a refusal names its cause and cure.
 * `options` must outlive the sampler. Unless it is given a capture process it forks one, so the
 * caller must have no other thread. The sampler's own takes no signal that is meant for the
 * program.
 */
MUST_CHECK struct error *sampler_create(const struct sampler_options *options,
                                        struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);

/*
 * Samples until a limit is reached, the targets end or sampler_finish is called. Call it once.
 * The sink runs on the calling thread, in batches a few times a second; however long it blocks,
 * no target is held meanwhile.
 */
MUST_CHECK struct error *sampler_run(struct sampler *sampler, struct sink *sink);

/*
 * Makes sampler_run deliver what it has and return, though not before its first shot. Safe in a
 * signal handler and in the sink.
 */
void sampler_finish(struct sampler *sampler, enum end_reason reason);

/* Takes no shot until resumed. Both are safe in a signal handler. */
void sampler_suspend(struct sampler *sampler);
void sampler_resume(struct sampler *sampler);
