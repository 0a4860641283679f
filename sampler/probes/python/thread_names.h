/* Reads the names that the threading module has for a process's threads. */
#pragma once

#include "sampler/probes/python/objects.h"
#include "sampler/probes/python/runtime.h"

/* A zeroed one is empty. */
struct thread_names {
    uint64_t active; /* the module's dictionary of threads, once it has been found */
    python_item_list threads;
    unsigned batch, next_search, searches;
};

void thread_names_deinit(struct thread_names *names);

/* Clean text, for the caller to free; or NULL. The list of threads is read once in a batch. */
char *thread_names_find(struct thread_names *names, const struct python_runtime *runtime,
                        const struct target_reader *target, unsigned batch, uint64_t pthread);
