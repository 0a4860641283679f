/*
 * A program that may have ended or been replaced, behind the interface of target.h. While it runs
 * it is read as a live one. After that its mappings and its user are those that were saved.
 */
#pragma once

#include "sampler/target/target.h"

struct saved_program {
    uint64_t id; /* as in struct proc_stat */
    const char *maps, *status;
    int64_t saved_ns, read_ns; /* when those were saved; when its own maps were last read */
    pid_t ancestor;            /* whose root directory is tried for its files */
};

/* `program` must outlive the reader. */
struct target_reader target_saved(struct saved_program *program, pid_t pid, pid_t tid);
