/* Work stopped for a while, which shares of the whole run would hide. */
#include "aggregate/verdict/holdup.h"
#include "aggregate/verdict/words.h"
#include "aggregate/views/latency/stall_log.h"
#include "base/clock.h"
#include "base/text.h"

#include <math.h>

#define SHORTEST_TOLD_S 0.2
#define LEAST_STAKE 0.002 /* one such stall in a long run is for the view */
#define LEAST_COLLECTION 0.05
#define MOST_OF_LOCK_WAIT 0.6

static void add_facts(struct cause *cause, const struct work_stall *stall, size_t count)
{
    cause_add_fact(cause, "stalls", COUNT_CELL(count));
    cause_add_fact(cause, "longest_s", stall ? DURATION_CELL(stall->seconds) : NO_CELL);
    cause_add_fact(cause, "since_unix_s", stall ? COUNT_CELL(stall->begin_ns / SECOND) : NO_CELL);
    cause_add_fact(cause, "site",
                   stall && stall->site.function ? PLACE_CELL(stall->site) : NO_CELL);
    cause_add_fact(cause, "behind",
                   stall && stall->behind.function ? PLACE_CELL(stall->behind) : NO_CELL);
}

static void detect_collection(const struct evidence *evidence, struct causes *causes)
{
    const struct stall_log *log = evidence->data->stalls;
    const struct work_stall *longest = NULL;
    size_t count = 0;
    VECTOR_FOR_EACH (stall, &log->stalls) {
        longest = !longest && stall->collection ? stall : longest;
        count += stall->collection;
    }
    double stake = log->collection_s / evidence->analysis->scope.seconds;
    if (stake < LEAST_COLLECTION &&
        !(longest && longest->seconds >= SHORTEST_TOLD_S && stake >= LEAST_STAKE))
        return;
    char *text = xasprintf("Pauses for garbage collection stop the JVM's threads for %.0f%% of the "
                           "wall clock.",
                           PERCENT * stake);
    if (longest) {
        AUTO_FREE char *length = duration_text(longest->seconds);
        words_add(&text, "The longest stretch of them took %s, %.1f s into the run.", length,
                  (double)longest->offset_ns / SECOND);
    }
    struct cause *cause = causes_add(
        causes, "stall", stake, text,
        xstrdup("allocate less, or give it a larger heap (-Xmx); stackshot --show stalls"));
    cause->explains =
        SYMPTOM_SERIAL | SYMPTOM_IMBALANCE | (stake >= LEAST_COLLECTION ? SYMPTOM_WAIT : 0);
    add_facts(cause, longest, count);
}

static char *describe(const struct evidence *evidence, const struct work_stall *stall, size_t count,
                      double total_s)
{
    AUTO_FREE char *length = duration_text(stall->seconds);
    AUTO_FREE char *total = duration_text(total_s);
    AUTO_FREE char *who = words_threads(fmax(round(stall->waiting_s / stall->seconds), 1));
    AUTO_FREE char *site = words_place(evidence, &stall->site);
    AUTO_FREE char *behind = words_place(evidence, &stall->behind);
    char *text =
        xasprintf("Work stalled for %s%s, %.1f s into the run: %s waited for %s in %s.", length,
                  stall->ongoing ? " or more" : "", (double)stall->offset_ns / SECOND, who,
                  purpose_label(stall->purpose), site);
    if (stall->behind.function)
        words_add(&text, "%s was in %s.", stall->holder ? "Its holder" : "The one thread at work",
                  behind);
    if (count > 1)
        words_add(&text, "%zu such stalls took %s in all.", count, total);
    return text;
}

static void detect_wait(const struct evidence *evidence, struct causes *causes)
{
    const struct analysis *analysis = evidence->analysis;
    const struct work_stall *longest = NULL;
    double total_s = 0, waiting_s = 0;
    size_t count = 0;
    VECTOR_FOR_EACH (stall, &evidence->data->stalls->stalls) {
        if (stall->collection ||
            (longest && (stall->purpose != longest->purpose || stall->pool != longest->pool)))
            continue;
        longest = longest ? longest : stall;
        total_s += stall->seconds;
        waiting_s += stall->waiting_s;
        count++;
    }
    double stake = total_s / analysis->scope.seconds;
    if (!longest || longest->seconds < SHORTEST_TOLD_S || stake < LEAST_STAKE)
        return;
    struct cause *cause =
        causes_add(causes, "stall", stake, describe(evidence, longest, count, total_s),
                   xstrdup("stackshot --show stalls"));
    double lock_s = share_sums(&analysis->categories[CATEGORY_LOCK], BASIS_ALL).sum;
    cause->explains = SYMPTOM_OWN_PACE;
    if (longest->purpose == PURPOSE_LOCK && waiting_s >= MOST_OF_LOCK_WAIT * lock_s)
        cause->explains |= SYMPTOM_LOCK_WAIT;
    if (longest->purpose >= PURPOSE_BARRIER && longest->behind.function)
        cause->symptoms = SYMPTOM_TEAM_STALL;
    add_facts(cause, longest, count);
}

static void detect(const struct evidence *evidence, struct causes *causes)
{
    if (!holdup_is_knowable(evidence))
        return;
    detect_collection(evidence, causes);
    detect_wait(evidence, causes);
}

const struct detector stall_detector = {
    .needs = VIEW_LIST(&stalls_view, &waits_view, &wall_view),
    .detect = detect,
};
