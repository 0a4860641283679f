/* What perf can tell of a thread: its stack without a stop, and its state at a past instant. */
#pragma once

#include "sampler/messages/raw_sample.h"

struct sampled_thread;

/* A zeroed one has nothing open. */
struct perf_state {
    struct perf_ring *ring;
    struct switch_log *switches;
    uint64_t program;    /* for which those two were made */
    bool log_tried;      /* since it was last dormant */
    bool permanent;      /* they stay while it is dormant, since nothing else can sample it */
    int64_t released_ns; /* by when its last interrupt was over */

    /* The kernel's count of its sleeps, for when there is no switch log. */
    uint64_t sleeps, runs;         /* at the latest reading */
    uint64_t sleeper_until_cpu_ns; /* it counts as a sleeper until it has used this much */
};

void perf_state_deinit(struct perf_state *state);
/* For a thread that has become dormant. */
void perf_state_rest(struct perf_state *state);
/* For one that is interrupted again, after it had to be spared for a while. */
void perf_end_sampling(struct perf_state *state);

struct perf_timing {
    int64_t instant_ns;
    int64_t period_ns; /* the longest between two perf samples */
};

/*
 * Completes a draft from read_thread without a stop, while the thread moves on. The stack becomes
 * that of its latest perf sample, unless it was waiting at the instant.
 */
void perf_complete(struct sampled_thread *thread, struct perf_timing timing, bool permanent,
                   struct raw_sample *draft);

/* Between shots, where workers may come late: adds what the switch log says of the instant. */
void perf_add_switches(struct sampled_thread *thread, int64_t instant_ns, struct raw_sample *raw);
