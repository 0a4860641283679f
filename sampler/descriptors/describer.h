/*
 * Gives a sample the descriptor that its call works on, or the set that it watches. This happens
 * after the shot, so a watched number is named only if it cannot have been given out again since.
 */
#pragma once

#include "sampler/capture/capture.h"
#include "sampler/descriptors/open_files.h"

/* What is known of one program's descriptors. Zeroed at first. */
struct process_files {
    struct open_files open;
    struct table epoll_sets;
};

void process_files_deinit(struct process_files *files);

/* Owns what samples point to. `unwinder` must outlive it. */
struct describer *describer_create(struct unwinder *unwinder);
void describer_destroy(struct describer *describer);
void describer_want_origins(struct describer *describer);

/* Call before the captures that have been taken since the last call. */
void describer_begin_batch(struct describer *describer);

/* Looks at the lowest numbers before the first shot, which may be the only one. */
void describer_prime(struct describer *describer, struct process_files *files,
                     const struct task *task);

/* `sample` has its other facts already. */
void describer_fill(struct describer *describer, struct process_files *files, struct space *space,
                    const struct capture *capture, struct sample *sample);
