/* One thread works while the others wait for it: serial code, or the slow stage of a pipeline. */
#include "aggregate/verdict/holdup.h"
#include "aggregate/verdict/words.h"
#include "aggregate/views/latency/wall_clock.h"

#define LEAST_SERIAL 0.2
#define SATURATED 0.85
#define FEWEST_WAITING 1.5 /* threads */
#define EXPLAINED (SYMPTOM_BARRIER | SYMPTOM_TEAM_STALL)

static bool detect_section(const struct evidence *evidence, struct causes *causes)
{
    const struct wall_clock *wall = evidence->data->wall;
    const struct wall_function *leader = NULL;
    struct estimate share =
        analysis_estimate_in_step(evidence->analysis, wall->serial_s, wall->seconds);
    VECTOR_FOR_EACH (function, &wall->ranked)
        if (!leader || (*function)->serial_s > leader->serial_s)
            leader = *function;
    if (!leader || share.fraction < LEAST_SERIAL ||
        (share.low < LEAST_SERIAL / 2 && evidence->analysis->snapshots.series.count < 2))
        return false;
    /* A little of everything, as while a runtime starts, gives nothing to mend. */
    if (leader->serial_s < LEAST_SERIAL / 2 * wall->seconds && share.fraction < 2 * LEAST_SERIAL)
        return false;
    struct place site = wall_function_serial_place(leader, wall->serial_s);
    AUTO_FREE char *place = words_place(evidence, &site);
    char *text =
        xasprintf("Serial code takes %.0f%% of the wall clock: one thread works while the "
                  "others wait. %.0f%% of that is in %s.",
                  PERCENT * share.fraction, PERCENT * leader->serial_s / wall->serial_s, place);
    struct cause *cause =
        causes_add(causes, "serial", share.fraction, text,
                   xstrdup("shorten it, or run it in parallel; stackshot --show wall"));
    cause->symptoms = SYMPTOM_SERIAL;
    cause->explains = EXPLAINED;
    cause_add_fact(cause, "share", ESTIMATE_CELL(share));
    cause_add_fact(cause, "site", PLACE_CELL(leader->leading_serial.place));
    return true;
}

static double waiting_threads(const struct evidence *evidence, const struct wait *wait)
{
    return wait ? analysis_threads(evidence->analysis, wait_waking_s(wait)) : 0;
}

static void detect_stage(const struct evidence *evidence, struct causes *causes)
{
    const struct analysis *analysis = evidence->analysis;
    const struct pool_waits *busiest = NULL;
    TABLE_FOR_EACH (const struct pool_waits, pool, &evidence->data->waits->pools)
        if (!busiest || pool->working_s > busiest->working_s)
            busiest = pool;
    if (!busiest || analysis_threads(analysis, pool_waking_s(busiest)) > 1.1 ||
        busiest->working_s < SATURATED * analysis->scope.seconds)
        return;
    struct dependents dependents = holdup_dependents(evidence, busiest);
    if (waiting_threads(evidence, dependents.before) + waiting_threads(evidence, dependents.after) <
        FEWEST_WAITING)
        return;
    struct estimate share =
        analysis_estimate_in_step(analysis, busiest->working_s, analysis->scope.seconds);
    struct place_vote work = place_votes_best(&busiest->work);
    AUTO_FREE char *place = words_place(evidence, &work.place);
    AUTO_FREE char *who = words_pool(busiest, 1);
    char *text = xasprintf("%s sets the pace: it works %.0f%% of the time, most in %s.", who,
                           PERCENT * share.fraction, place);
    holdup_tell_dependents(evidence, dependents, &text);
    struct cause *cause =
        causes_add(causes, "serial", wall_clock_alone(evidence->data->wall), text,
                   xstrdup("speed that stage up, or give it more threads; stackshot --show wall"));
    cause->symptoms = SYMPTOM_SERIAL;
    cause->explains = EXPLAINED;
    cause_add_fact(cause, "share", ESTIMATE_CELL(share));
    cause_add_fact(cause, "site", PLACE_CELL(work.place));
}

static void detect(const struct evidence *evidence, struct causes *causes)
{
    if (holdup_is_knowable(evidence) &&
        !filter_hides_activity(evidence->analysis->options.filter) &&
        !detect_section(evidence, causes))
        detect_stage(evidence, causes);
}

const struct detector serial_detector = {
    .needs = VIEW_LIST(&waits_view, &wall_view),
    .detect = detect,
};
