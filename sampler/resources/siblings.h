/* Counts the ranks that a launcher started on this host and that have ended, sampled or not. */
#pragma once

#include "sampler/proc/files.h"

/* A zeroed one is of a process that no known launcher started. */
struct siblings {
    pid_t launcher;
    uint64_t launcher_ticks; /* its start */
    uint32_t launched;       /* on this host, the process itself included */
};

/* `environment` is the one that the process was started with. */
struct siblings siblings_find(pid_t pid, FILE *environment);
/* Never too high once the launcher has started them all. 0 if it is not known. */
uint32_t siblings_count_lost(const struct siblings *siblings);
