/* Gathers poll spin by the place that spins: in which processes, through what, and on what. */
#pragma once

#include "aggregate/analysis/tally.h"
#include "aggregate/views/calls/described.h"

enum runtime {
    RUNTIME_OPEN_MPI = 1 << 0,
    RUNTIME_GNU_OPENMP = 1 << 1,
    RUNTIME_LLVM_OPENMP = 1 << 2, /* Intel's is the same code */
};

struct polling_call {
    struct share share;
    const char *name; /* of the system call; NULL in user code */
};

struct polled {
    const struct known_process *process;
    struct descriptor descriptor; /* the latest description */
    uint64_t samples;
};

struct spinner {
    struct share share;
    const char *kind;
    struct place place;
    bool mpi;          /* under an MPI call */
    bool own;          /* its place is in the program's own code */
    unsigned runtimes; /* enum runtime: those seen in its stacks */
    struct tally calls;
    struct table processes; /* a set of struct known_process * */
    struct table polled;
    uint32_t most_watched; /* by one call */
    bool unlisted;         /* it watched descriptors that `polled` lacks */
};

/* A zeroed one is empty. */
struct spinners {
    struct tally places;
    size_t polled_count;
    VECTOR(double) mpi_spin_s; /* by the process's id */
};

void spinners_gather(struct spinners *spinners, const struct observed_shot *shot);
void spinners_deinit(struct spinners *spinners);
