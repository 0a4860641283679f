/* What the workers of one shot share, and what each brings to it. shot.h tells the whole. */
#pragma once

#include "sampler/capture/stop_batch.h"
#include "sampler/schedule/placement.h"
#include "sampler/schedule/priority.h"

#define LONGEST_SPIN (150 * MICROSECOND) /* for another worker to finish a step */

enum presence {
    WORKER_NONE,
    WORKER_EXPECTED,
    WORKER_READING, /* it has its CPU, and has yet to choose whom to interrupt */
    WORKER_HOLDING, /* it still has its CPU, but whoever wants more stopped there does so itself */
    WORKER_DONE,
};

/* Only the CPU's own worker writes it, and it is read once the shot is over. */
struct worker_result {
    open_sample_list samples;
    record_list records;
    int64_t cpu_ns; /* its own, since its last shot */
    size_t stops;
    size_t searched;     /* dormant threads that it read */
    int64_t observed_ns; /* when it had read or copied its last thread */
    int64_t paused_ns;   /* what it took from the target */
    bool paused, late;
    unsigned timed_out; /* a bit for each barrier at which it stopped waiting */
};

/* One CPU's part in the shot. */
struct cpu_slot {
    _Alignas(64) _Atomic enum presence presence;
    atomic_size_t next_thread; /* its share of `threads` runs from here to `end_thread` */
    size_t end_thread;
    struct worker_result result;
};

/* A thread to be interrupted, preferably from its own CPU. */
struct stop_request {
    _Atomic(struct raw_sample *) raw; /* NULL before it is made and once it is claimed */
    struct sampled_thread *thread;
    int cpu;
    unsigned roles; /* enum tracee_role */
    bool can_wait;  /* for a late worker */
};

struct shot_state {
    /* For the whole run. */
    const struct strategy *strategy;
    bool prompt; /* workers get their CPUs at once */
    int load;    /* /proc/loadavg, or -1 */
    size_t slot_count;
    struct cpu_slot *slots; /* by CPU */
    unsigned cpu_count;     /* that stackshot may use */
    struct thread_table *table;

    /* Fixed while the gate is open. */
    struct perf_timing timing;
    struct worker_cpus workers;
    size_t worker_count;
    thread_list threads; /* the active ones, by CPU */

    /* Work that any worker may claim, and how much is left before each barrier. */
    atomic_bool births_unread;
    atomic_size_t next_process, request_count;
    VECTOR(struct stop_request) requests;
    atomic_size_t remaining[BARRIERS];
};

/* One worker's own. */
struct worker {
    int cpu;
    struct worker_priority priority;
    struct raw_sample *draft;
    struct stop_batch batch;
    VECTOR(struct stop_request) overflow; /* that found no room among the shot's */
    size_t running;                       /* threads that it has seen run in this shot */
    bool owes_probes;                     /* it has yet to have them read the processes */
    int64_t cpu_ns;                       /* its thread's, as of the end of its last shot */
};

static inline struct worker_result *result_of(struct shot_state *shot, const struct worker *worker)
{
    return &shot->slots[worker->cpu].result;
}

/* NULL for a CPU on which stackshot may not run. */
static inline struct cpu_slot *slot_of(struct shot_state *shot, int cpu)
{
    return cpu >= 0 && (size_t)cpu < shot->slot_count ? &shot->slots[cpu] : NULL;
}

void barrier_add(struct shot_state *shot, enum barrier barrier, size_t count);
void barrier_arrive(struct shot_state *shot, enum barrier barrier, size_t count);
/*
 * Spins, since the target would move on if the worker gave up its CPU. Another worker may have
 * lost its own, so no result depends on getting past: a wait that times out is only noted.
 */
void barrier_wait(struct shot_state *shot, const struct worker *worker, enum barrier barrier);

/*
 * Reads a thread into the worker's draft, and returns whether it is to be interrupted. If not, any
 * sample that there is has been completed and added to the worker's result.
 */
bool worker_read(struct shot_state *shot, struct worker *worker, struct sampled_thread *thread);
