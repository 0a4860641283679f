/* A shot as the views get it: classified, and tied to things that outlast the run. */
#pragma once

#include "aggregate/analysis/catalog.h"
#include "aggregate/analysis/options.h"
#include "aggregate/analysis/pools.h"
#include "aggregate/analysis/purpose.h"
#include "aggregate/analysis/retention.h"
#include "aggregate/analysis/share.h"
#include "aggregate/rules/classifier.h"

/* One process, however many runs saw it, or a group. It lasts as long as the analysis. */
struct known_process {
    bool listed;       /* some sample of it has passed the filters */
    bool group;        /* of short-lived processes of one program; its pid is 0 */
    bool thread;       /* it only stands for one, among the ranks */
    uint64_t count;    /* of the processes that it stands for */
    uint32_t id;       /* counts those listed, from 0 */
    int32_t pid, rank; /* only the rank itself has one, not its wrappers and helpers */
    int32_t ranks;     /* these two as in struct process */
    uint32_t launch;
    bool mpi;          /* a rank that is known to have MPI, or was seen in a collective */
    bool rank_lost;    /* it has overwritten its environment, and no copy was found */
    bool communicates; /* it was seen in an MPI call or a collective */
    const char *host, *name, *job;
    int64_t first_ns, last_ns; /* its shots that passed the filters, in Unix time */
    struct scope scope;        /* its own threads */
};

/* A thread's latest sample. A view that keeps data by the thread's slot checks `thread_serial`. */
struct observation {
    const struct sample *sample; /* the producer's: do not keep it, or what it points to */
    /* The catalog's copy, or NULL. It and the verdict's site last only while the thread is in it;
     * their frames last. A view that keeps data by the stack's id checks its `serial`. */
    const struct stack *stack;
    struct verdict verdict;
    enum purpose purpose;
    struct retained retained; /* for a view with `keeps_stacks`, to keep in place of those two */
    bool active;
    bool passed;   /* the filters: always so in `observations` */
    bool repeated; /* the views were given the same facts for this thread in the previous shot */
    uint64_t thread_serial; /* unlike a slot or a tid, never given out again */
    struct known_process *process;
    const struct process *owner;       /* the rank that its process descends from, or NULL */
    struct known_process *thread_rank; /* if the thread is a rank of its own */
    const struct thread_pool *pool;
    uint32_t renames;          /* of the thread, when it joined that pool */
    const struct scope *scope; /* of all threads */
};

struct observed_shot {
    const struct run *run;
    const struct shot *shot; /* also has the samples that are left out below */
    uint64_t number;         /* counts from 1 over all runs */
    size_t count;
    const struct observation *const *observations;
    const struct analysis_options *options;
    const struct observation *const *by_slot; /* of every thread in `shot`, left out or not */
    struct catalog *catalog;                  /* for keeping what samples point to */
    struct classifier *classifier;
};

static inline bool observation_is_thread_rank(const struct observation *seen)
{
    return seen->thread_rank && seen->thread_rank->rank != NO_RANK;
}

/* The verdict with a site that lasts, for a view with `keeps_stacks`. */
static inline struct verdict retained_verdict(const struct observation *seen)
{
    struct verdict verdict = seen->verdict;
    verdict.site = seen->retained.site;
    return verdict;
}

/* For a scope that is split into the categories. */
static inline void scope_add_observation(struct scope *scope, const struct observation *seen)
{
    scope_add(scope, seen->active);
    if (seen->sample->flags & SAMPLE_DOUBTS)
        doubt_add(&scope->doubt, seen->sample->flags, seen->verdict.category, scope->weight);
}
