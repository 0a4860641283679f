/* What a process was, from its core's notes and the strings at the top of its first stack. */
#pragma once

#include "sampler/core/core_target.h"

/* For identity_destroy. It lacks the signal. */
struct process *startup_identify(const struct core_target *target);
/* The host that its launcher has named in its environment, for the caller to free; or NULL. */
char *startup_host(const struct core_file *core);
/* The same in all cores of one process, and different for any other. */
uint64_t startup_digest(const struct core_file *core);
