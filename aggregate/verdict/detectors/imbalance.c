/* The threads of a team get uneven shares of the work, so most wait for the slowest. */
#include "aggregate/verdict/holdup.h"
#include "aggregate/verdict/words.h"
#include "aggregate/views/latency/wall_clock.h"

#define LEAST_LOSS 0.17 /* of the wall clock */
#define LEAST_SPREAD 0.25
#define STARVED 0.2 /* of runnable time, spent without a CPU */
#define LEAST_IDLE_IF_STARVED 0.35
#define LEAST_TOGETHER 0.01
#define LEAST_TAIL 0.4
#define MOST_UNWORKED                                                          \
    0.1 /* a server's threads are also often alone, but then as often all idle \
         */

/* Threads that lack CPUs finish at different times however even their work is. */
static double loss_in(const struct region *region, const struct evidence *evidence)
{
    const struct bias *kernel = &evidence->analysis->bias;
    /* Threads that never leave a barrier are a pool without work. */
    if (!region->openmp && region->together_s < LEAST_TOGETHER * region->whole.wall_s)
        return 0;
    bool starved = kernel->queued > STARVED * (kernel->queued + kernel->cpu);
    double loss = region->spread >= LEAST_SPREAD                           ? region->imbalance
                  : !starved || region->idle_cpus >= LEAST_IDLE_IF_STARVED ? region->idle_cpus
                                                                           : 0;
    return loss * region->parallel.wall_s / evidence->data->wall->seconds;
}

static void add(struct causes *causes, double stake, char *text, const char *next,
                struct estimate share, struct place place)
{
    struct cause *cause = causes_add(causes, "imbalance", stake, text, xstrdup(next));
    cause->symptoms = SYMPTOM_IMBALANCE;
    cause->explains = SYMPTOM_BARRIER;
    cause_add_fact(cause, "share", ESTIMATE_CELL(share));
    cause_add_fact(cause, "site", PLACE_CELL(place));
}

static bool detect_region(const struct evidence *evidence, struct causes *causes)
{
    const struct wall_clock *wall = evidence->data->wall;
    const struct region *worst = NULL;
    double loss = 0;
    TABLE_FOR_EACH (const struct region, region, &wall->regions) {
        loss += loss_in(region, evidence);
        if (!worst || loss_in(region, evidence) > loss_in(worst, evidence))
            worst = region;
    }
    if (!worst || loss < LEAST_LOSS)
        return false;
    AUTO_FREE char *place = words_place(evidence, &worst->place);
    struct place late = place_votes_best(&worst->late).place;
    char *text = xasprintf("The work is out of balance: %s %s, the %u threads wait %.0f%% of their "
                           "time for the slowest.",
                           worst->openmp ? "in the OpenMP region" : "at the barrier in", place,
                           worst->team, PERCENT * worst->imbalance);
    late.caller = late.caller == worst->place.function ? NULL : late.caller;
    AUTO_FREE char *late_place = words_place(evidence, &late);
    if (!worst->openmp || late.function != worst->place.function)
        words_add(&text, "That one is then in %s.", late_place);
    add(causes, loss, text,
        worst->openmp ? "divide the work evenly, or try schedule(dynamic); stackshot --show wall"
                      : "divide the work evenly, or in smaller pieces; stackshot --show wall",
        analysis_estimate_in_step(evidence->analysis, worst->imbalance * worst->parallel.wall_s,
                                  worst->parallel.wall_s),
        worst->place);
    return true;
}

/* At a semaphore, or a lock among processes: then each is alone however even the work is. */
static bool take_turns(const struct evidence *evidence)
{
    const struct wait *holdup = holdup_find(evidence);
    double locked_s = 0;
    VECTOR_FOR_EACH (wait, &evidence->data->waits->ranked)
        locked_s += (*wait)->purpose == PURPOSE_LOCK ? wait_waking_s(*wait) : 0;
    return (holdup && holdup->purpose >= PURPOSE_BARRIER) ||
           locked_s >= evidence->data->wall->tail_s;
}

/* Without a barrier, what shows is one thread left alone in code that several had been running. */
static void detect_tail(const struct evidence *evidence, struct causes *causes)
{
    const struct wall_clock *wall = evidence->data->wall;
    const struct wall_function *leader = NULL;
    struct estimate share =
        analysis_estimate_in_step(evidence->analysis, wall->tail_s, wall->seconds);
    VECTOR_FOR_EACH (function, &wall->ranked)
        if (!leader || (*function)->tail_s > leader->tail_s)
            leader = *function;
    if (!leader || share.fraction < LEAST_TAIL || !wall_clock_is_parallel(wall) ||
        wall_clock_unworked(wall) > MOST_UNWORKED || take_turns(evidence))
        return;
    AUTO_FREE char *place = words_place(evidence, &leader->leading.place);
    char *text = xasprintf("The work is out of balance: for %.0f%% of the wall clock one thread is "
                           "left to run %s alone.",
                           PERCENT * share.fraction, place);
    add(causes, share.fraction / 2, text,
        "divide the work evenly, or in smaller pieces; stackshot --show wall,threads", share,
        leader->leading.place);
}

static void detect(const struct evidence *evidence, struct causes *causes)
{
    if (holdup_is_knowable(evidence) &&
        !filter_hides_activity(evidence->analysis->options.filter) &&
        !detect_region(evidence, causes))
        detect_tail(evidence, causes);
}

const struct detector imbalance_detector = {
    .needs = VIEW_LIST(&waits_view, &wall_view),
    .detect = detect,
};
