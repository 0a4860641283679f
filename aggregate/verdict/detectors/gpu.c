/* Which waits for which: the job for its GPU, or the GPU for the job's input or its host code. */
#include "aggregate/verdict/detector.h"
#include "aggregate/verdict/words.h"
#include "aggregate/views/latency/host_time.h"

#define LEAST_STAKE 0.2
#define MOSTLY 0.5
#define SELDOM 0.1 /* a host that waits less than this does not keep its GPU supplied */

static struct estimate share_of(const struct evidence *evidence, enum host_state state)
{
    const struct host_time *time = evidence->data->host_time;
    return share_estimate(&time->shares[state], &time->scope, BASIS_ALL,
                          evidence->analysis->options.confidence);
}

static bool is_notable(struct estimate share)
{
    return share.fraction >= LEAST_STAKE && share.low >= LEAST_STAKE / 2;
}

static double seconds_in(const struct host_time *time, enum host_state state)
{
    return share_sums(&time->shares[state], BASIS_ALL).sum;
}

static struct cause *add(const struct evidence *evidence, struct causes *causes,
                         enum host_state state, char *text, const char *next)
{
    static const char *const limits[HOST_STATES] = {[HOST_WORKING] = "host",
                                                    [HOST_LAUNCHING] = "launch",
                                                    [HOST_LOADING] = "input",
                                                    [HOST_WAITING] = "gpu"};
    const struct host_time *time = evidence->data->host_time;
    struct estimate share = share_of(evidence, state);
    struct cause *cause =
        causes_add(causes, time->gpu ? "gpu" : "data-loader", share.fraction, text, xstrdup(next));
    cause->explains = SYMPTOM_SERIAL;
    cause_add_fact(cause, "limit", TEXT_CELL(limits[state]));
    cause_add_fact(cause, "share", ESTIMATE_CELL(share));
    cause_add_fact(cause, "site", PLACE_CELL(place_votes_best(&time->places[state]).place));
    if (time->gpu)
        cause_add_fact(cause, "gpu_wait", ESTIMATE_CELL(share_of(evidence, HOST_WAITING)));
    return cause;
}

static char *leading_place(const struct evidence *evidence, const struct place_votes *votes)
{
    struct place place = place_votes_best(votes).place;
    return words_place(evidence, &place);
}

static void add_waiting(const struct evidence *evidence, struct causes *causes)
{
    const struct host_time *time = evidence->data->host_time;
    double seconds = seconds_in(time, HOST_WAITING);
    AUTO_FREE char *place = leading_place(evidence, &time->places[HOST_WAITING]);
    char *text = xasprintf("The job waits for its GPU %.0f%% of the time, most in %s.",
                           PERCENT * share_of(evidence, HOST_WAITING).fraction, place);
    if (time->unnamed_s > MOSTLY * seconds)
        words_add(&text, "The calls have no names, so launches are counted too.");
    else if (time->copying_s > MOSTLY * seconds)
        words_add(&text, "A copy waits for the kernels before it, and then for the transfer.");
    if (time->nccl)
        words_add(&text, "With NCCL, the GPU may in turn be waiting for other ranks.");
    if (time->cpu_device)
        words_add(&text, "Here the OpenCL device is the CPU.");
    struct cause *cause = add(
        evidence, causes, HOST_WAITING, text,
        time->cpu_device ? "see the kernels: stackshot --category idle/device --show functions"
                         : "profile the kernels with the vendor's tool; stackshot --show polls");
    /* One long kernel looks like a standstill. */
    cause->explains |= SYMPTOM_STANDSTILL | SYMPTOM_WAIT;
    cause->symptoms = time->nccl ? SYMPTOM_RANKS_WAIT : 0;
}

static void add_loading(const struct evidence *evidence, struct causes *causes)
{
    const struct host_time *time = evidence->data->host_time;
    double seconds = seconds_in(time, HOST_LOADING);
    struct place_vote worker = place_votes_best(&time->workers);
    AUTO_FREE char *place = leading_place(evidence, &time->places[HOST_LOADING]);
    char *text = xasprintf("%s: %.0f%% of the time goes to the data loader, most in %s.",
                           time->gpu ? "The GPU waits for the job's input pipeline"
                                     : "Training waits for its input pipeline",
                           PERCENT * share_of(evidence, HOST_LOADING).fraction, place);
    const char *next = "give the loader more workers, or make each item cheaper";
    if (worker.place.function) {
        AUTO_FREE char *within = words_place(evidence, &worker.place);
        words_add(&text, "Its workers spend %.0f%% of their fetching in %s.",
                  PERCENT * worker.seconds / time->workers_s, within);
    } else if (time->fetching_s > MOSTLY * seconds) {
        next = "move the loading to workers (num_workers), or make each item cheaper";
    } else if (!evidence->analysis->bias.with_children) {
        next = "sample the loader's workers too, with --children";
    }
    struct cause *cause = add(evidence, causes, HOST_LOADING, text, next);
    cause->explains |= SYMPTOM_WAIT | SYMPTOM_OWN_PACE;
    /* Those that have their batch wait for the rank that has not. */
    if (seconds > seconds_in(time, HOST_WORKING)) {
        double waiting = share_of(evidence, HOST_COMMUNICATING).fraction;
        cause->stake += waiting;
        if (waiting >= LEAST_STAKE)
            cause->precedence = PRECEDENCE_ROOT;
    }
    cause_add_fact(cause, "worker_site",
                   worker.place.function ? PLACE_CELL(worker.place) : NO_CELL);
}

static void add_launching(const struct evidence *evidence, struct causes *causes)
{
    AUTO_FREE char *place =
        leading_place(evidence, &evidence->data->host_time->places[HOST_LAUNCHING]);
    add(evidence, causes, HOST_LAUNCHING,
        xasprintf("Launches and other calls to the GPU's runtime take %.0f%% of the time, most in "
                  "%s. Either they are many and small, or the GPU's queue is full.",
                  PERCENT * share_of(evidence, HOST_LAUNCHING).fraction, place),
        "if the GPU is not busy, launch fewer and larger kernels; stackshot --show functions");
}

static void add_working(const struct evidence *evidence, struct causes *causes)
{
    const struct host_time *time = evidence->data->host_time;
    double waiting = share_of(evidence, HOST_WAITING).fraction;
    bool script = time->script_s > MOSTLY * seconds_in(time, HOST_WORKING);
    /* A launch that blocks is a wait too, and may not look like one. */
    bool sure = waiting < SELDOM && !is_notable(share_of(evidence, HOST_LAUNCHING));
    AUTO_FREE char *place = leading_place(evidence, &time->places[HOST_WORKING]);
    char *text = xasprintf(
        "The GPU %s for the job's %s, which takes %.0f%% of the time, most in %s. The job "
        "waits for the GPU %.0f%% of the time.",
        sure ? "waits" : "may be waiting", script ? "Python" : "host code",
        PERCENT * share_of(evidence, HOST_WORKING).fraction, place, PERCENT * waiting);
    if (!time->called_gpu)
        words_add(&text, "It has the device open, but no shot found it in a call to that.");
    add(evidence, causes, HOST_WORKING, text,
        "shorten that code, or overlap it with the kernels; stackshot --show functions");
}

static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct host_time *time = evidence->data->host_time;
    char *const *given = evidence->analysis->options.filter->given;
    if (!time || evidence_is_thin(evidence) || given[FILTER_WITHIN] || given[FILTER_CATEGORY] ||
        time->scope.seconds < LEAST_STAKE * evidence->analysis->scope.seconds)
        return;
    if (is_notable(share_of(evidence, HOST_WAITING)))
        add_waiting(evidence, causes);
    if (is_notable(share_of(evidence, HOST_LOADING)))
        add_loading(evidence, causes);
    if (is_notable(share_of(evidence, HOST_LAUNCHING)))
        add_launching(evidence, causes);
    if (time->gpu && share_of(evidence, HOST_WORKING).fraction >= MOSTLY)
        add_working(evidence, causes);
}

const struct detector gpu_detector = {
    .needs = VIEW_LIST(&host_time_view),
    .detect = detect,
};
