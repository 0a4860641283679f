/*
 * A thread and a process as the capture process keeps them between shots.
 *
 * Each member is the private state of the module of its name, which alone writes it. Within a shot
 * a thread belongs to the worker that has claimed it, and between shots to whoever holds the gate.
 */
#pragma once

#include "sampler/capture/blocked_write.h"
#include "sampler/capture/clock_check.h"
#include "sampler/capture/exposure.h"
#include "sampler/capture/perf.h"
#include "sampler/capture/program.h"
#include "sampler/capture/read.h"
#include "sampler/capture/thread_files.h"
#include "sampler/capture/wakeup.h"
#include "sampler/messages/request.h"
#include "sampler/probes/probes.h"
#include "sampler/proc/cpu_mask.h"

/* schedule/placement.c's. */
struct thread_placement {
    uint64_t cpu_ns; /* its time at the last shot */
    int cpu;         /* which has a worker for its sake, plus 1; or 0 */
};

struct sampled_thread {
    struct sampled_process *process;
    pid_t tid;
    struct copy_plan plan; /* as last requested */

    struct thread_files files;
    struct read_state read;
    struct thread_clock clock;
    struct wakeup_state wakeup;
    struct perf_state perf;
    struct blocked_write blocked_write;
    struct thread_exposure exposure;
    struct thread_placement placement;
};

typedef VECTOR(struct sampled_thread *) thread_list;

struct sampled_process {
    uint32_t id;
    pid_t pid;
    uint64_t start_ticks;
    pid_t root;             /* the ancestor that was asked for, which may be itself */
    bool ends_run, foreign; /* as requested */

    /* thread_table.c's. */
    struct table threads; /* by tid, which holds the threads themselves */
    thread_list active;   /* read in every shot */
    thread_list dormant;  /* read when the clock check fails; the latest to have run come last */
    thread_list new;      /* found in this shot */
    pid_t reader;         /* a thread to read memory through, since the leader may have exited */
    struct cpu_mask cpus; /* where its threads may run, or have */
    bool gone, has_wanted_dormant;

    struct program_state program;
    struct clock_check clock_check;
    struct process_exposure exposure;
    struct probe_states probes;
};

/* A raw sample while its shot is open, when more evidence can be added. It owns `raw`. */
struct open_sample {
    struct sampled_thread *thread;
    struct raw_sample *raw;
};

typedef VECTOR(struct open_sample) open_sample_list;
