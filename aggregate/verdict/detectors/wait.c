/* Threads wait between pieces of work, though for nothing that the four categories count. */
#include "aggregate/verdict/holdup.h"
#include "aggregate/verdict/words.h"

#include <math.h>

#define NOTABLE 0.5 /* of the rest of the pool's time */

/* What the threads that got past a gate spend their turn on. */
static void tell_rest(const struct evidence *evidence, const struct wait *gate, char **text)
{
    const struct pool_waits *pool = gate->pool;
    double rest = pool_waking_s(pool) - wait_waking_s(gate);
    VECTOR_FOR_EACH (other, &evidence->data->waits->ranked) {
        if (*other != gate && (*other)->pool == pool && wait_waking_s(*other) >= NOTABLE * rest) {
            AUTO_FREE char *wait = words_wait(evidence, *other);
            words_add(text, "Those that are past it wait %s.", wait);
            return;
        }
    }
    struct place_vote work = place_votes_best(&pool->work);
    AUTO_FREE char *place = words_place(evidence, &work.place);
    if (work.seconds >= NOTABLE * rest && rest > 0)
        words_add(text, "Those that are past it are in %s.", place);
}

static char *next_step(const struct analysis *analysis, const struct wait *wait)
{
    if (wait->object.peer_pid && !wait->object.peers_differ)
        return xasprintf("look at the other end: stackshot -p %d", wait->object.peer_pid);
    switch (wait->purpose) {
    case PURPOSE_REPLY:
    case PURPOSE_INPUT:
    case PURPOSE_OUTPUT:
        return xstrdup("look at the other end; stackshot --show waits");
    case PURPOSE_CHILD:
        return xstrdup(analysis->bias.with_children
                           ? "see what its children do: stackshot --show programs"
                           : "sample its children too, with --children");
    case PURPOSE_SLEEP:
        return xstrdup("shorten the sleep, or wait for the event itself; stackshot --show waits");
    default:
        return xstrdup("allow more at a time, or hold each for less; stackshot --show waits");
    }
}

static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct analysis *analysis = evidence->analysis;
    const struct wait *wait = holdup_find(evidence);
    if (!wait)
        return;
    double whole = pool_waking_s(wait->pool),
           threads = whole / wait->pool->present_s * analysis->snapshots.concurrency;
    struct estimate share = analysis_estimate_in_step(analysis, wait_waking_s(wait), whole);
    bool one = threads < 1.5, sleeps = wait->purpose == PURPOSE_SLEEP;
    AUTO_FREE char *who = words_pool(wait->pool, threads);
    AUTO_FREE char *what =
        sleeps ? words_place(evidence, &wait->place) : words_wait(evidence, wait);
    char *text =
        xasprintf("%s %s%s %.0f%% of %s time %s%s.", who, sleeps ? "sleep" : "wait", one ? "s" : "",
                  PERCENT * share.fraction, one ? "its" : "their", sleeps ? "in " : "", what);
    struct dependents dependents = holdup_dependents(evidence, wait->pool);
    if (wait->purpose >= PURPOSE_BARRIER)
        tell_rest(evidence, wait, &text);
    else
        holdup_tell_dependents(evidence, dependents, &text);

    struct cause *cause =
        causes_add(causes, "wait", share.fraction, text, next_step(analysis, wait));
    cause->symptoms =
        SYMPTOM_WAIT | (sleeps && !dependents.before && !dependents.after ? SYMPTOM_OWN_PACE : 0);
    if (sleeps || wait->purpose == PURPOSE_CONDITION)
        cause->symptoms |= SYMPTOM_RANKS_WAIT;
    AUTO_FREE char *object = wait_object_text(&wait->object);
    cause_add_fact(cause, "share", ESTIMATE_CELL(share));
    cause_add_fact(cause, "site", PLACE_CELL(wait->place));
    cause_add_fact(cause, "purpose", TEXT_CELL(purpose_name(wait->purpose)));
    cause_add_fact(cause, "pool", TEXT_CELL(pool_label(wait->pool->pool)));
    cause_add_fact(cause, "object", TEXT_CELL(object));
}

const struct detector wait_detector = {
    .needs = VIEW_LIST(&waits_view, &wall_view),
    .detect = detect,
};
