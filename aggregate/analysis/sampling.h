/* How the sampling itself went: what it cost, and all that it missed. */
#pragma once

#include "aggregate/analysis/warnings.h"
#include "base/sink.h"

#define STACK_ENDS (STACK_ABRIDGED + 1)

struct span {
    int64_t begin_ns, end_ns;
};

/* A zeroed one is empty. */
struct sampling {
    uint64_t shots, missed_shots, late_shots;
    uint64_t samples, unreadable, stackless, mode_unknown, unseen, would_not_stop, script_unread;
    uint64_t endings[STACK_ENDS];
    uint64_t remote_calls; /* remote interrupts that landed in a system call */
    uint64_t interrupts, remote_interrupts, restarted_calls, cut_calls;
    double asked_rate;     /* of the latest run */
    double asked_shots;    /* that the shots' time would have held at that rate */
    double pause_s, run_s; /* summed over the runs */
    double open_s;         /* of a run that has not ended, up to its latest shot */
    char *first_unreadable, *first_unstoppable, *first_cut_call;
    struct warnings sent; /* by the producers */
    uint64_t unsent;      /* past the number that are kept */
    VECTOR(struct span) runs;
    bool phased;                /* some process named a phase */
    bool ordinary_priority;     /* some run had no priority for its workers */
    bool throttled;             /* a cgroup's quota often kept the targets from running */
    bool dumped;                /* the runs are dumps, so no time is known */
    uint64_t cores, core_shots; /* how many core files, in how many of the shots */

    /* Set by sampling_finish. */
    double duration_s; /* time that runs share counts once */
    double rate;       /* shots a second within a run */
    double paused;     /* share of the time */
    uint64_t cut_stacks;
};

void sampling_deinit(struct sampling *sampling);
void sampling_accept(struct sampling *sampling, const struct event *event);
void sampling_finish(struct sampling *sampling, struct warnings *warnings);

/* A word for data, and a phrase that follows "cut: ". */
const char *stack_end_name(enum stack_end end);
const char *stack_end_reason(enum stack_end end);
