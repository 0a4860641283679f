/* A coroutine makes a call that blocks, and so holds up every other task of its event loop. */
#include "aggregate/verdict/words.h"

#include <string.h>

#define LEAST_STAKE 0.1 /* of the loop's time */

static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct wait *worst = NULL;
    if (!evidence->data->waits)
        return;
    VECTOR_FOR_EACH (wait, &evidence->data->waits->ranked)
        if ((*wait)->coroutine && strcmp((*wait)->kind, "gil") != 0 &&
            (!worst || (*wait)->seconds > worst->seconds))
            worst = *wait;
    if (!worst)
        return;
    struct estimate share =
        analysis_estimate_in_step(evidence->analysis, worst->seconds, worst->pool->seconds);
    if (evidence_is_thin(evidence) || share.fraction < LEAST_STAKE || share.low < LEAST_STAKE / 2)
        return;
    AUTO_FREE char *place = words_place(evidence, &worst->place);
    char *text = xasprintf("The coroutine %s blocks its event loop %.0f%% of the time, in %s. No "
                           "other task can run meanwhile.",
                           worst->coroutine, PERCENT * share.fraction, place);
    struct cause *cause =
        causes_add(causes, "event-loop", share.fraction, text,
                   xstrdup("await an asynchronous call there, or move it to asyncio.to_thread"));
    cause->explains = SYMPTOM_WAIT | SYMPTOM_STANDSTILL;
    cause_add_fact(cause, "share", ESTIMATE_CELL(share));
    cause_add_fact(cause, "site", PLACE_CELL(worst->place));
    cause_add_fact(cause, "coroutine", TEXT_CELL(worst->coroutine));
}

const struct detector event_loop_detector = {.needs = VIEW_LIST(&waits_view), .detect = detect};
