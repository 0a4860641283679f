/* Runnable threads against the CPUs allowed, for each set of CPUs to which processes are bound. */
#pragma once

#include "aggregate/analysis/observation.h"
#include "aggregate/views/resources/thread_variables.h"
#include "base/sink.h"

/* Thread time, in seconds. */
struct cpu_demand {
    double active, runnable;
    double crowded;  /* runnable behind another sampled thread on its CPU */
    double spinning; /* waiting for another thread or rank without giving up the CPU */
    double faulting; /* in a page fault */
    double by_runtime[POOL_RUNTIMES]; /* the runnable time, split */
    /* Runnable time, times the threads and the processes that were runnable in the same shot. */
    double with_threads, with_processes;
    double cpu, queued, major_faults; /* by the kernel's count */
    /* Not thread time: that of the shots in which any thread was active, and any was crowded. */
    double busy_s, contended_s;
};

struct binding {
    const char *host, *cpus; /* `cpus` is NULL if the recording does not say */
    unsigned cpu_count;
    const char *settings;
    struct table members; /* the keys are pointers to struct known_process */
    struct cpu_demand demand;

    uint64_t shot; /* the latest, which the following are of */
    unsigned runnable, processes;
    bool contended;
};

struct bound_process {
    const struct known_process *known;
    struct binding *binding; /* one of its own, until a reading tells which it is in */
    bool settled;
    uint64_t runnable_in; /* a shot */
};

struct thread_runtime {
    uint64_t serial;
    enum pool_runtime runtime;
    unsigned tries;
};

struct cpu_use {
    uint64_t shot;
    unsigned runnable;
};

/* A zeroed one is empty. */
struct bindings {
    struct table all; /* of struct binding */
    const char *host;
    struct binding *only; /* of this run, unless it has `several` */
    bool several;
    VECTOR(struct bound_process) processes; /* by slot */
    VECTOR(struct thread_runtime) threads;  /* by slot */
    struct frame_signs frames;
    VECTOR(struct cpu_use) cpus;
    VECTOR(struct binding *) touched;
    struct table *strings;
};

void bindings_deinit(struct bindings *bindings);
void bindings_add_shot(struct bindings *bindings, const struct observed_shot *shot);
void bindings_accept(struct bindings *bindings, const struct event *event);

/* Of them all together. */
struct cpu_demand bindings_demand(const struct bindings *bindings);
/* The share of runnable time that was spent without a CPU. */
double cpu_demand_waiting(const struct cpu_demand *demand);
/* How many threads a runnable one had beside it, itself included. */
double cpu_demand_threads(const struct cpu_demand *demand);

/* Those that are busy on it: "app", "ranks [0-3]" or "cc1 and 3 other programs". The caller frees
 * it. */
char *binding_name(const struct binding *binding);
/* The variable that sets the size of its largest pool of threads, or NULL. */
const char *binding_variable(const struct binding *binding);
/* What to set that to, for its processes to fit on `cpus`. */
unsigned binding_fitting_threads(const struct binding *binding, double cpus);
