/* stackshot's own place in a batch or MPI job, as when it is started by mpirun or srun. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct own_job {
    bool in_job;    /* it has a scheduler's job id, or a rank */
    bool has_peers; /* other ranks may run the same command line */
    int rank;
    int64_t start_ns; /* of mpirun or its like, by CLOCK_BOOTTIME; 0 without peers or if unknown */
};

/* Looked up once. */
const struct own_job *own_job(void);
