/* Finds every process of this host that may be sampled, present and future. */
#pragma once

#include "sampler/proc/files.h"

struct host_search *host_search_create(void);
void host_search_destroy(struct host_search *search);

/* Appends those that no earlier call has given. Never a kernel thread, nor a part of stackshot. */
void host_search_find_new(struct host_search *search, pid_list *found);

/* A sentence on those that were refused so far, or NULL. The caller frees it. */
char *host_search_refusals(const struct host_search *search);
