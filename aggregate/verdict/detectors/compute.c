/* What is said when nothing is wrong: where it computes, that it has no work, or that too little
 * was seen. */
#include "aggregate/verdict/holdup.h"
#include "aggregate/verdict/words.h"
#include "aggregate/views/fit.h"
#include "aggregate/views/latency/wall_clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

#define FEWEST_SAMPLES 10
#define CALL_WIDTH 40
#define NOTABLE_SECOND 0.15
#define NOTABLE_SPARE 0.25 /* of the wall clock */

static struct cause *add(struct causes *causes, const char *kind, double stake, char *text,
                         const char *next)
{
    struct cause *cause = causes_add(causes, kind, stake, text, xstrdup(next));
    cause->precedence = PRECEDENCE_FALLBACK;
    return cause;
}

static void add_too_few(const struct evidence *evidence, struct causes *causes)
{
    const struct analysis *analysis = evidence->analysis;
    uint64_t shots = analysis->scope.shot, active = analysis->passed.active_samples;
    bool dumped = analysis->sampling.dumped;
    bool cores = analysis->sampling.cores;
    char *text = cores && evidence_is_thin(evidence)
                     ? xstrdup("No crash or deadlock was found. A core file is one instant, too "
                               "little to name a cause.")
                 : evidence_is_thin(evidence)
                     ? xasprintf("Too few samples to name a cause: %" PRIu64 " %s%s.", shots,
                                 dumped ? "dump" : "shot", shots == 1 ? "" : "s")
                     : xasprintf("Too few samples to name a cause: only %" PRIu64 " of %" PRIu64
                                 " found a thread active.",
                                 active, analysis->passed.samples);
    for (enum category category = 0; category < CATEGORY_USER && evidence_is_thin(evidence);
         category++) {
        const char *finding = evidence_finding(evidence, category);
        if (finding && 2 * analysis->categories[category].samples > active)
            words_add(&text, "%s", finding);
    }
    struct cause *cause = add(
        causes, "too-few-samples", 0, text,
        cores    ? (analysis->processes.count > 1 ? "see --show ranks,stacks" : "see --show stacks")
        : dumped ? "give more dumps, or read these with --show stacks"
        : evidence_is_thin(evidence)
            ? "sample for longer or at a higher --rate, or see --show stacks"
            : "sample for longer, with -d, or see stackshot --show waits");
    cause_add_fact(cause, "shots", COUNT_CELL(shots));
    cause_add_fact(cause, "active_samples", COUNT_CELL(active));
}

static void add_idle(const struct evidence *evidence, const struct wait *spare,
                     struct causes *causes)
{
    AUTO_FREE char *wait = words_wait(evidence, spare);
    char *text =
        xasprintf("It has next to no work: for %.0f%% of the time no thread works. It waits %s.",
                  floor(PERCENT * wall_clock_unworked(evidence->data->wall)), wait);
    struct cause *cause =
        add(causes, "idle", 0, text, "sample it under load, or see stackshot --show waits");
    cause_add_fact(cause, "site", PLACE_CELL(spare->place));
}

/* Dumps have no wall clock. */
static void add_from_sites(const struct evidence *evidence, struct causes *causes)
{
    const struct view_table *sites = evidence_table(evidence, "sites");
    if (!sites || !sites->rows.count)
        return;
    const struct cell *site = view_table_cell(sites, sites->rows.items[0], "site");
    AUTO_FREE char *place = words_place(evidence, &site->place);
    bool idle = view_table_cell(sites, sites->rows.items[0], "category")->category == CATEGORY_IDLE;
    char *text = xasprintf("It %s, most in %s.", idle ? "waits" : "computes", place);
    cause_add_fact(add(causes, idle ? "wait" : "compute", 0, text, "stackshot --show stacks"),
                   "site", *site);
}

static void add_compute(const struct evidence *evidence, struct causes *causes)
{
    const struct wall_clock *wall = evidence->data->wall;
    double unworked = wall_clock_unworked(wall), worked_s = wall->seconds * (1 - unworked);
    const struct wall_function *first = wall->ranked.items[0];
    const struct wall_function *second = wall->ranked.count > 1 ? wall->ranked.items[1] : NULL;
    const struct wait *spare = unworked >= NOTABLE_SPARE ? holdup_find_spare_time(evidence) : NULL;
    double threads = wall_clock_mean_workers(wall) * evidence->analysis->snapshots.concurrency;
    AUTO_FREE char *who = words_threads(threads);
    struct place site = wall_function_place(first, worked_s);
    AUTO_FREE char *place = words_place(evidence, &site);
    char *text = xasprintf("It computes, on %s%s: %.0f%% of that time is in %s", who,
                           unworked >= NOTABLE_SPARE ? " when it works" : "",
                           PERCENT * first->wall_s / worked_s, place);
    bool has_second = second && second->wall_s >= NOTABLE_SECOND * worked_s;
    if (has_second) {
        struct place other_site = wall_function_place(second, worked_s);
        AUTO_FREE char *other = words_place(evidence, &other_site);
        AUTO_FREE char *more =
            xasprintf("and %.0f%% in %s", PERCENT * second->wall_s / worked_s, other);
        text_append(&text, ", ", more);
    }
    text_append(&text, "",
                first->wall_s < NOTABLE_SECOND * worked_s ? ", and no function has more." : ".");
    const char *call = first->leading.place.call;
    if (call && !site.call && first->times.call_s >= NOTABLE_SECOND * worked_s) {
        AUTO_FREE char *fitted = fit_function(call, CALL_WIDTH);
        words_add(&text, "%.0f%% is in %s, which %s calls.",
                  PERCENT * first->times.call_s / worked_s, fitted,
                  has_second ? "the first" : "it");
    }
    if (unworked >= NOTABLE_SPARE && holdup_is_knowable(evidence))
        words_add(&text, "For %.0f%% of the wall clock no thread works%s.", PERCENT * unworked,
                  spare ? ": it has time to spare" : "");
    struct cause *cause = add(causes, "compute", 1 - unworked, text,
                              unworked >= NOTABLE_SPARE ? "stackshot --show functions,waits"
                                                        : "stackshot --show functions");
    cause_add_fact(
        cause, "share",
        ESTIMATE_CELL(analysis_estimate_in_step(evidence->analysis, first->wall_s, worked_s)));
    cause_add_fact(cause, "site", PLACE_CELL(first->leading.place));
    cause_add_fact(cause, "threads", NUMBER_CELL(threads));
}

static uint64_t working_samples(const struct analysis *analysis)
{
    return analysis->categories[CATEGORY_USER].samples +
           analysis->categories[CATEGORY_SYSCALL].samples;
}

static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct wall_clock *wall = evidence->data->wall;
    const struct wait *spare = holdup_find_spare_time(evidence);
    bool thin = evidence_is_thin(evidence);
    bool enough = !thin && working_samples(evidence->analysis) >= FEWEST_SAMPLES;
    if (enough && wall && wall->ranked.count)
        add_compute(evidence, causes);
    else if (spare)
        add_idle(evidence, spare, causes);
    else if (!thin && (!wall || !analysis_saw_activity(evidence->analysis)))
        add_from_sites(evidence, causes);
    else
        add_too_few(evidence, causes);
}

const struct detector compute_detector = {
    .needs = VIEW_LIST(&summary_view, &waits_view, &wall_view),
    .detect = detect,
};
