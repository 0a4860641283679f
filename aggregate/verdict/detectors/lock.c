/* Threads wait for a lock: where, for which, and what its holder is doing or waiting for. */
#include "aggregate/verdict/holdup.h"
#include "aggregate/verdict/words.h"

#include <string.h>

#define LEAST_STAKE 0.2
#define LEAST_WAITERS 0.1 /* on average: a program that is nearly idle has no such problem */
#define LONGEST_CHAIN 3
#define MOSTLY 0.5
#define FEWEST_OTHERS 0.5 /* threads */

static const struct wait *leading_wait(const struct evidence *evidence)
{
    const struct wait *best = NULL;
    if (!evidence->data->waits)
        return NULL;
    VECTOR_FOR_EACH (wait, &evidence->data->waits->ranked)
        if ((*wait)->purpose == PURPOSE_LOCK && (!best || (*wait)->seconds > best->seconds))
            best = *wait;
    return best;
}

/* Returns the chain's last wait, or NULL. */
static const struct wait *tell_chain(const struct evidence *evidence, const struct wait *first,
                                     char **text)
{
    const struct wait *last = NULL, *next = wait_of_holder(first);
    for (size_t i = 0; next && next != first && next != last && i < LONGEST_CHAIN; i++) {
        AUTO_FREE char *wait = words_wait(evidence, next);
        words_add(text, "%s waits %s.", i ? "That lock's holder" : "The holder itself", wait);
        last = next;
        next = wait_of_holder(next);
    }
    return last;
}

/* The holder of a lock that keeps no owner is likely among those of the pool that do not wait. */
static void tell_others(const struct evidence *evidence, const struct wait *lock, char **text)
{
    const struct wait *longest = NULL;
    double rest = pool_waking_s(lock->pool);
    VECTOR_FOR_EACH (other, &evidence->data->waits->ranked) {
        if ((*other)->pool != lock->pool)
            continue;
        if ((*other)->purpose == PURPOSE_LOCK)
            rest -= wait_waking_s(*other);
        else if (!longest)
            longest = *other;
    }
    if (analysis_threads(evidence->analysis, rest) < FEWEST_OTHERS)
        return;
    struct place_vote work = place_votes_best(&lock->pool->work);
    bool elsewhere =
        work.place.function != lock->place.function || work.place.line != lock->place.line;
    if (longest && wait_waking_s(longest) > MOSTLY * rest) {
        AUTO_FREE char *wait = words_wait(evidence, longest);
        words_add(text, "Otherwise those threads mostly wait %s.", wait);
    } else if (work.seconds > MOSTLY * rest && elsewhere) {
        AUTO_FREE char *place = words_place(evidence, &work.place);
        words_add(text, "Otherwise those threads are mostly in %s.", place);
    }
}

static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct analysis *analysis = evidence->analysis;
    struct estimate share = analysis_category_on(analysis, &analysis->categories[CATEGORY_LOCK],
                                                 &analysis->scope, CATEGORY_LOCK, BASIS_ACTIVE);
    const struct wait *wait = leading_wait(evidence);
    const struct wait *holdup = holdup_find(evidence);
    /* A holder that waits makes the lock no smaller a cause. */
    double scale = wait && holdup && wait_of_holder(wait) == holdup ? 1 : holdup_scale(evidence);
    double stake = share.fraction * scale;
    if (evidence_is_thin(evidence) || stake < LEAST_STAKE || share.low < LEAST_STAKE / 2 ||
        share.threads < LEAST_WAITERS)
        return;

    bool gil = wait && !strcmp(wait->kind, "gil");
    AUTO_FREE char *place = wait && !gil ? words_place(evidence, &wait->place) : NULL;
    char *text = xasprintf("Threads wait for %s %.0f%% of the active time%s%s.",
                           gil ? "the interpreter's global lock (GIL)" : "locks",
                           PERCENT * share.fraction, place ? ", most in " : "", place ? place : "");
    const char *leader = evidence_finding(evidence, CATEGORY_LOCK);
    if (gil)
        words_add(&text, "Only one thread at a time can run the interpreter's code.");
    if (leader)
        words_add(&text, "%s", leader);
    const struct wait *root = wait ? tell_chain(evidence, wait, &text) : NULL;
    if (wait && !gil && wait->holder_seen_s <= 0 && holdup_is_knowable(evidence) &&
        !filter_hides_activity(analysis->options.filter))
        tell_others(evidence, wait, &text);
    const char *next =
        gil    ? "use processes, or code that releases the GIL; stackshot --show threads"
        : root ? "do not wait while holding it; stackshot --show locks"
               : "stackshot --show locks";
    struct cause *cause = causes_add(causes, "lock", stake, text, xstrdup(next));
    cause->symptoms = SYMPTOM_LOCK_WAIT;
    if (root)
        cause->explains = root == holdup                  ? SYMPTOM_WAIT
                          : root->purpose == PURPOSE_DISK ? SYMPTOM_BLOCKED_IO
                                                          : 0;
    cause_add_fact(cause, "share", ESTIMATE_CELL(share));
    cause_add_fact(cause, "site", wait ? PLACE_CELL(wait->place) : NO_CELL);
    cause_add_fact(cause, "holder_wait", root ? PLACE_CELL(root->place) : NO_CELL);
}

const struct detector lock_detector = {
    .needs = VIEW_LIST(&locks_view, &waits_view, &wall_view),
    .detect = detect,
};
