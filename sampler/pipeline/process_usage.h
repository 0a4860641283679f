/*
 * The kernel's CPU times of whole processes, counted once each, through their exits.
 *
 * A process's files in /proc go when its parent waits for it, mostly before its end is noticed.
 * Its last moments are then taken from its threads' latest samples. The kernel also adds all its
 * time to the parent's total for children: what that has beyond the reports so far is reported as
 * the parent's `unseen` time, which takes in children that no shot ever met.
 */
#pragma once

#include "base/table.h"
#include "sampler/pipeline/meter.h"

struct cpu_times {
    int64_t user_ns, system_ns;
};

struct process_usage {
    struct meter meter;
    pid_t parent;
    int64_t first_ns;
    int64_t unread_ns;         /* CPU time that samples show since its totals were read */
    struct cpu_times children; /* the kernel's total for those that it has waited for */
    struct cpu_times covered;  /* what is reported of that, or is from before the run */
    int64_t nested_ns;         /* what its descendants have reported as that of their children */
    bool sampled;              /* its present program has been: nothing else can be reported on */
    bool bereaved;             /* a child has ended since its totals were read */
    bool closed;               /* its totals are final, and its parent knows of them */
};

struct tracked_process;

/* `processes` is always the table of all that are tracked. */

/* Begins the count: from its birth for a new process, else from now. */
void process_usage_begin(struct tracked_process *process, bool from_birth);
/* Reads its totals, if it is still there. */
void process_usage_read(struct tracked_process *process);
/* For each sample but a thread's first, with the thread's totals before and after it. */
void process_usage_note_thread(struct process_usage *usage, const struct usage *before,
                               const struct usage *after);
/* Reads those that are young or have lost a child, since they may be about to end. */
void process_usage_refresh(const struct table *processes);
/* For a process that has ended. */
void process_usage_close(const struct table *processes, struct tracked_process *process);
/* Posts what its totals have grown by. */
void process_usage_post(const struct table *processes, struct tracked_process *process);
