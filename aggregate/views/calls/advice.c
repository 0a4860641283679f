#include "aggregate/views/calls/advice.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

#define LEAST_IMBALANCE 0.2 /* between two ranks' shares of the time */
#define STARVED 0.25        /* of runnable time, spent without a CPU */
#define CHANCE_DEVIATIONS 4 /* the two are the extremes of many ranks */

#define WAITING_FOR_RANKS                                                                    \
    "This is time spent waiting for other ranks or for the network: look at what the other " \
    "ranks do meanwhile."

static bool calls(const struct spinner *spinner, const char *part)
{
    TABLE_FOR_EACH (struct polling_call, call, &spinner->calls.entries)
        if (call->name && strstr(call->name, part))
            return true;
    return false;
}

static bool has_tcp_to_local_rank(const struct spinner *spinner)
{
    TABLE_FOR_EACH (struct polled, polled, &spinner->polled) {
        const struct descriptor *descriptor = &polled->descriptor;
        if (descriptor->protocol && !strcmp(descriptor->protocol, "tcp") && descriptor->peer_pid &&
            descriptor->peer_rank != NO_RANK && descriptor->peer_pid != polled->process->pid)
            return true;
    }
    return false;
}

static char *advice_for_mpi(const struct spinner *spinner)
{
    char *text = xstrdup(WAITING_FOR_RANKS);
    bool asleep = strcmp(spinner->kind, "mpi-asleep") == 0;
    if (asleep || !(spinner->runtimes & RUNTIME_OPEN_MPI))
        return text;
    text_append(&text, " ",
                calls(spinner, "sched_yield")
                    ? "Open MPI yields as it waits (mpi_yield_when_idle), by default when a node "
                      "has more ranks than slots; with a core for each rank, set that to 0."
                    : "Open MPI polls as it waits. If ranks share cores, --mca "
                      "mpi_yield_when_idle 1 lets others run, though the wait is no shorter.");
    if (has_tcp_to_local_rank(spinner))
        text_append(&text, " ",
                    "Ranks of one host talk over TCP: for shared memory, add vader (sm in Open "
                    "MPI 5) to --mca btl.");
    return text;
}

char *advice_for(const struct spinner *spinner, const struct analysis *analysis)
{
    const struct bias *kernel = &analysis->bias;
    bool starved = kernel->queued > STARVED * (kernel->queued + kernel->cpu);
    if (spinner->mpi)
        return advice_for_mpi(spinner);
    enum awaited awaited = category_awaited(CATEGORY_SPIN, spinner->kind);
    if (awaited == AWAITED_COLLECTIVE)
        return xstrdup(WAITING_FOR_RANKS);
    if (awaited == AWAITED_GPU)
        return xstrdup("This is time spent waiting for the GPU, whose kernels and copies only its "
                       "vendor's profiler shows.");
    if (spinner->runtimes & (RUNTIME_GNU_OPENMP | RUNTIME_LLVM_OPENMP))
        return xasprintf("OpenMP threads %s. OMP_WAIT_POLICY=passive makes them sleep, at the "
                         "price of slower wake-ups; %s sets how long they spin first.",
                         starved ? "spin while others of their team have no CPU: see --show "
                                   "resources"
                                 : "wait for the slowest of their team, or for serial code: "
                                   "balance the work",
                         spinner->runtimes & RUNTIME_GNU_OPENMP ? "GOMP_SPINCOUNT"
                                                                : "KMP_BLOCKTIME");
    if (!strcmp(spinner->kind, "poll"))
        return xstrdup("With a timeout of 0 the call returns at once. Given a longer one, the "
                       "thread would sleep until a descriptor is ready.");
    if (!strcmp(spinner->kind, "yield"))
        return xstrdup("sched_yield returns at once when nothing else wants the CPU. On a "
                       "condition variable or a futex, the thread would sleep.");
    return NULL;
}

struct rank_spin {
    const struct known_process *process;
    double share, variance;
};

static struct rank_spin spin_of(const struct spinners *spinners, const struct analysis *analysis,
                                const struct known_process *process)
{
    double spin =
        process->id < spinners->mpi_spin_s.count ? spinners->mpi_spin_s.items[process->id] : 0;
    double seconds = process->scope.seconds;
    double shots = seconds / analysis->scope.seconds * (double)analysis->sampling.shots;
    /* The variance of a share is at most this, whatever the share. */
    return (struct rank_spin){process, fmin(spin / seconds, 1), 0.25 / shots};
}

char *advice_on_imbalance(const struct spinners *spinners, const struct analysis *analysis)
{
    struct rank_spin least = {0}, most = {0};
    VECTOR_FOR_EACH (process, &analysis->processes) {
        if ((*process)->rank == NO_RANK || (*process)->scope.seconds <= 0)
            continue;
        struct rank_spin rank = spin_of(spinners, analysis, *process);
        most = !most.process || rank.share > most.share ? rank : most;
    }
    /* A script or a stackshot that wraps a rank has its number too, but not its name. */
    VECTOR_FOR_EACH (process, &analysis->processes) {
        if (!most.process || (*process)->name != most.process->name ||
            (*process)->job != most.process->job || (*process)->rank == NO_RANK ||
            (*process)->scope.seconds <= 0)
            continue;
        struct rank_spin rank = spin_of(spinners, analysis, *process);
        least = !least.process || rank.share < least.share ? rank : least;
    }
    double gap = most.share - least.share;
    if (!least.process || least.process->rank == most.process->rank || gap < LEAST_IMBALANCE ||
        gap < CHANCE_DEVIATIONS * sqrt(most.variance + least.variance))
        return NULL;
    return xasprintf("Load imbalance: rank %d spins in MPI %.0f%% of the time and rank %d only "
                     "%.0f%%, so start with what rank %d does.",
                     most.process->rank, 100 * most.share, least.process->rank, 100 * least.share,
                     least.process->rank);
}
