/* Passes on what belongs to one job, out of recordings that hold several. */
#pragma once

#include "base/sink.h"
#include "base/table.h"
#include "base/vector.h"

/*
 * The name of the job that a process belongs to: the scheduler's id, or else `program`, which is
 * what job_program gave for the first shot of the run that had a sample.
 */
static inline const char *job_name(const char *id, const char *program)
{
    return id ? id : program;
}

/* The name of the oldest rank, or else of the oldest process. NULL if the shot is empty. */
const char *job_program(const struct shot *shot);

struct pick {
    struct sink sink; /* takes every run, and drops those without the job */
    struct sink *next;
    const char *job;
    const struct run *run;
    const char *program;
    bool begun;
    VECTOR(char *) early_warnings;
    VECTOR(const struct sample *) samples;
    struct table names; /* of the jobs that were met */
    struct table programs;
    uint64_t runs; /* passed on */
};

void pick_init(struct pick *pick, const char *job, struct sink *next);
void pick_deinit(struct pick *pick);
/* ERROR_NO_TARGET, naming the jobs that there were, if nothing was passed on. */
MUST_CHECK struct error *pick_check(const struct pick *pick);
