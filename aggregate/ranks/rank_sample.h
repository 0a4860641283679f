/* What each rank is doing in one shot, with all of its threads taken together. */
#pragma once

#include "aggregate/analysis/observation.h"
#include "aggregate/views/view_table.h"

struct rank_sample {
    /* The thread that speaks for the rank: the main one, unless that only waits for another. */
    const struct observation *lead;
    const struct observation *main; /* or NULL */
    const struct observation
        *child;          /* a thread at work in one of its descendants or its team, or NULL */
    const char *routine; /* of MPI or a collective, that it is in; or NULL */
    bool on_gpu;  /* that is a wait for a GPU that runs NCCL's collectives, and also its own kernels
                   */
    bool working; /* some thread runs the program's code or system calls, or MPI's copying */
    bool waiting; /* in a routine, and not working */
    /* Digests for the lead and all threads in a routine: of where they are, and of their `callers`.
     */
    uint64_t places;
    uint32_t callers; /* 0 if one is unknown */
};

/* Small numbers for the ranks of a run, be they processes or threads. They are given out again. */
static inline uint32_t rank_slot_of_process(const struct process *process)
{
    return 2 * process->slot;
}

static inline uint32_t rank_slot_of_thread(const struct thread *thread)
{
    return 2 * thread->slot + 1;
}

static inline uint32_t rank_sample_slot(const struct rank_sample *rank_sample)
{
    const struct observation *lead = rank_sample->lead;
    return lead->process->thread ? rank_slot_of_thread(lead->sample->thread)
                                 : rank_slot_of_process(lead->sample->thread->process);
}

/* A zeroed one is empty. */
struct rank_samples {
    VECTOR(struct rank_sample) all;
    VECTOR(size_t) positions;           /* by the process's slot */
    VECTOR(struct observation) threads; /* of those that are ranks, each as a process of its own */
};

void rank_samples_deinit(struct rank_samples *rank_samples);
/* Replaces `all`. */
void rank_samples_take(struct rank_samples *rank_samples, const struct observed_shot *shot);

bool observation_works(const struct observation *seen);
/* The routine of MPI, a collective or a GPU, if any, and the line of the program. */
struct place observation_place(const struct observation *seen);
/* "MPI_Recv from exchange (halo.c:12)", or less if less is known. The caller frees it. */
char *place_phrase(const struct place *place);
