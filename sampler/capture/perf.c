#include "sampler/capture/perf.h"

#include "base/clock.h"
#include "sampler/capture/copy.h"
#include "sampler/capture/perf_ring.h"
#include "sampler/capture/switch_log.h"
#include "sampler/capture/thread.h"
#include "sampler/resolve/resolve.h"

#include <errno.h>

/* A thread that computes for this long without a sleep is no longer taken for a sleeper. */
#define LONG_COMPUTATION ((uint64_t)10 * MILLISECOND)

void perf_end_sampling(struct perf_state *state)
{
    if (state->ring)
        perf_state_deinit(state);
}

void perf_state_deinit(struct perf_state *state)
{
    perf_ring_destroy(state->ring);
    switch_log_destroy(state->switches);
    state->ring = NULL;
    state->switches = NULL;
    state->log_tried = false;
}

void perf_state_rest(struct perf_state *state)
{
    if (!state->permanent)
        perf_state_deinit(state);
}

/* Returns the errno value of perf's refusal, or 0. */
static int open_events(struct perf_state *state, const struct raw_sample *draft, int64_t period_ns)
{
    /* After an execve the latest sample is of the old program, and there may never be another. */
    if (draft->stat.program && draft->stat.program != state->program) {
        perf_state_deinit(state);
        state->program = draft->stat.program;
    }
    if (state->ring)
        return 0;
    /* No two threads tick alike, and none with the shots. */
    state->ring = perf_ring_create(draft->tid, period_ns * (600 + draft->time_ns % 397) / 1000);
    if (!state->ring)
        return errno;
    if (!state->switches)
        state->switches = switch_log_create(draft->tid);
    return 0;
}

static struct switch_evidence read_switches(const struct perf_state *state, int64_t instant_ns)
{
    return (struct switch_evidence){
        .at_instant = switch_log_state(state->switches, instant_ns),
        .switched_since = switch_log_latest(state->switches, INT64_MAX) > instant_ns,
        .by_our_stop = switch_log_latest(state->switches, instant_ns) <= state->released_ns};
}

/* One that queues long for a CPU after each short sleep is hardly ever seen asleep. */
static bool has_slept_lately(struct perf_state *state, const struct raw_sample *draft)
{
    uint64_t cpu_ns = draft->schedstat.cpu_ns, sleeps, preemptions;
    if (cpu_ns && draft->schedstat.runs != state->runs &&
        proc_read_switches(draft->pid, draft->tid, &sleeps, &preemptions)) {
        /* At first sight, its life so far must tell. */
        if (state->runs ? sleeps != state->sleeps : sleeps > cpu_ns / LONG_COMPUTATION)
            state->sleeper_until_cpu_ns = cpu_ns + LONG_COMPUTATION;
        state->sleeps = sleeps;
        state->runs = draft->schedstat.runs;
    }
    return cpu_ns < state->sleeper_until_cpu_ns;
}

static bool may_sleep(struct perf_state *state, const struct raw_sample *draft)
{
    if (state->switches)
        return draft->blocked_lately && switch_log_latest(state->switches, INT64_MAX);
    return draft->blocked_lately || has_slept_lately(state, draft);
}

void perf_complete(struct sampled_thread *thread, struct perf_timing timing, bool permanent,
                   struct raw_sample *draft)
{
    struct perf_state *state = &thread->perf;
    state->permanent = permanent;
    int refusal = open_events(state, draft, timing.period_ns);
    draft->switches = read_switches(state, timing.instant_ns);
    if (draft->listed_state != STATE_RUNNING && !resolve_blocked_late(draft))
        return;
    raw_sample_forget_copy(draft);
    read_distrust_last(&thread->read);
    draft->refusal = refusal;
    draft->may_sleep = draft->switches.at_instant == SWITCH_UNKNOWN && may_sleep(state, draft);
    draft->perf = state->ring && draft->switches.at_instant != SWITCH_WAITING
                      ? perf_ring_read(state->ring, draft)
                      : PERF_NOTHING;
    if (draft->registers.known)
        copy_context(draft);
}

/* Only for a thread that both runs and waits. */
static void begin_log(struct sampled_thread *thread)
{
    struct perf_state *state = &thread->perf;
    if (state->switches || state->log_tried || thread->read.changed < 2 ||
        !thread->read.blocked_history)
        return;
    state->log_tried = true;
    if (switch_log_is_affordable(thread->process->pid))
        state->switches = switch_log_create(thread->tid);
}

void perf_add_switches(struct sampled_thread *thread, int64_t instant_ns, struct raw_sample *raw)
{
    if (raw->perf != PERF_NOT_TRIED)
        return;
    raw->switches = read_switches(&thread->perf, instant_ns);
    if (resolve_blocked_late(raw))
        read_request(&thread->read, false); /* its wait is yet to be shown */
    begin_log(thread);
    if (raw_sample_was_interrupted(raw))
        thread->perf.released_ns = clock_now();
}
