/* Holds the samples against the kernel's own accounting, since an interval does not cover bias. */
#pragma once

#include "aggregate/analysis/share.h"
#include "aggregate/analysis/warnings.h"
#include "base/sink.h"

/* Sampled seconds since a thread's last accounting. */
struct unaccounted {
    double all, running, computing;
};

/* A zeroed one is empty. Times are in seconds. */
struct bias {
    double user, system, children; /* the kernel's, for processes */
    double unseen; /* by bias_check: CPU time that the kernel counted and no sample stands for */
    double shot_s; /* that the shots stand for */
    bool with_children;
    double cpu, queued; /* the kernel's, for threads */

    struct scope threads; /* "active" here is on a CPU, in a known mode */
    struct share running, in_kernel;
    double either_mode;  /* sampled time that is poll spin in user code and in the kernel alike */
    double mode_unknown; /* running time that may have been on a CPU, in either mode */
    double late;         /* running time that was sampled late */
    double remote_calls; /* and that which an interrupt from another CPU found in the kernel */
    bool ordinary_priority; /* so any shot of this run may have waited for a CPU */
    VECTOR(struct unaccounted) slots;
    /* Over the thread time that was both sampled and accounted for. */
    double matched, matched_running, matched_computing, least_running, most_running, stale;
};

void bias_deinit(struct bias *bias);
void bias_accept(struct bias *bias, const struct event *event);
/* For a sample of the latest shot whose category does not hang on its being in the kernel. */
void bias_add_either_mode(struct bias *bias, const struct sample *sample);

/*
 * Warns of what disagrees, and returns the thread time that may be unseen, or in the wrong
 * category.
 * `active` is the sampled active time; `paused` is the share of time that sampling took away, and
 * `run_s` how long the runs lasted.
 */
double bias_check(struct bias *bias, double active, double paused, double run_s,
                  struct warnings *warnings);
