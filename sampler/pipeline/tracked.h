/* Processes and threads as the unwinder thread keeps them. Only tracker.c begins and ends them. */
#pragma once

#include "base/table.h"
#include "sampler/messages/program.h"
#include "sampler/pipeline/history.h"
#include "sampler/pipeline/process_usage.h"
#include "sampler/probes/probes.h"
#include "sampler/target/saved.h"

/* sample_builder.c's. */
struct stack_requests {
    struct copy_plan plan;
    unsigned rereads, interrupts; /* that have been asked for, for the sake of a whole stack */
};

struct tracked_thread {
    pid_t tid;
    struct live_thread *live;
    char name[PROC_NAME_SIZE];
    struct meter meter;
    bool has_run; /* since its meter was read */
    struct thread_history history;
    struct stack_requests stack;
};

struct tracked_process {
    struct probed_program program;
    uint64_t start_ticks;
    bool is_new;                   /* born for this run or within it */
    struct saved_program saved;    /* has only its id, but for a young program */
    struct program_record *record; /* that `saved` points into, or NULL */
    unsigned record_batch;
    struct table threads; /* by tid */
    unsigned batch;       /* in which its space was last used */
    struct process_usage usage;
    bool foreign; /* its program is for another processor */
    struct probe_states probes;
    bool refusal_explained; /* sample_builder.c's */
};
