#include "cli/files/own_job.h"

#include "base/clock.h"
#include "base/mpi.h"
#include "sampler/proc/files.h"
#include "sampler/proc/identity.h"

#include <unistd.h>

#define GENERATIONS 16

static int64_t start_of_mpi_launcher(void)
{
    struct proc_stat stat = {.parent = getppid()};
    for (int generation = 0; generation < GENERATIONS; generation++) {
        if (stat.parent <= 0 || !proc_read_stat(stat.parent, stat.parent, &stat))
            break;
        int64_t tick_ns = SECOND / sysconf(_SC_CLK_TCK);
        if (mpi_plumbing(stat.name) == PLUMBING_LAUNCHER)
            return (int64_t)stat.start_ticks * tick_ns + tick_ns / 2;
    }
    return 0;
}

const struct own_job *own_job(void)
{
    static struct own_job job;
    static bool known;
    if (known)
        return &job;
    known = true;
    struct process *self = identity_create(getpid(), getpid());
    job.rank = self->rank;
    job.in_job = self->job || self->rank != NO_RANK;
    job.has_peers = self->rank != NO_RANK && self->ranks != 1;
    job.start_ns = job.has_peers ? start_of_mpi_launcher() : 0;
    identity_destroy(self);
    return &job;
}
