/* The CPUs that a process may use, and the numbers of threads that it was told to run. */
#pragma once

#include "sampler/proc/files.h"

/* Those of all its threads, as in "0-3,8"; NULL if none could be asked. The caller frees it. */
char *allowance_cpus(const pid_list *threads);

/*
 * From the environment that it was started with: "OMP_NUM_THREADS=4 MKL_NUM_THREADS=1", or NULL.
 * Only numbers are taken, so no secret gets into a recording. The caller frees it.
 */
char *allowance_settings(FILE *environment);
