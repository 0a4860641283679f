/* Nothing runs but timers. What the threads wait for tells a hang from a program with no work. */
#include "aggregate/verdict/holdup.h"
#include "aggregate/verdict/words.h"
#include "aggregate/views/latency/wall_clock.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define STRAY_WORK 0.01 /* of the wall clock */
#define SHORTEST_HANG_S 1.0
#define FIRST_COUNTS_S 2.0
#define WAITS_TOLD 2

struct standstill {
    const struct wait *longest[WAITS_TOLD]; /* of those never left; the most telling first */
    const struct wait *timer, *request;
    double dormant_s, waking_s;
    bool held; /* some thread waits for what should come at once */
    bool open; /* work could come from outside, or with time */
    bool with_children;
};

static bool should_be_brief(const struct wait *wait)
{
    enum purpose purpose = wait->purpose;
    bool openmp_pool = purpose == PURPOSE_BARRIER && !wait->pool->has_main;
    return purpose == PURPOSE_LOCK || purpose == PURPOSE_SPIN || purpose == PURPOSE_DISK ||
           purpose == PURPOSE_OUTPUT || purpose == PURPOSE_ROOM || purpose == PURPOSE_RESOURCE ||
           purpose == PURPOSE_STOPPED || (purpose == PURPOSE_BARRIER && !openmp_pool) ||
           (purpose == PURPOSE_REPLY && (wait->pool->has_main || !wait->timed));
}

/* A healthy program may have threads in it for ever. */
static bool is_spare(const struct wait *wait)
{
    enum purpose purpose = wait->purpose;
    return purpose == PURPOSE_WORK || purpose == PURPOSE_SIGNAL || purpose == PURPOSE_BARRIER ||
           !strcmp(wait->kind, "join") ||
           (purpose == PURPOSE_CONDITION &&
            (wait->timed || wait->place.function == wait->pool->pool->entry));
}

/* The child's own waits say more. */
static bool is_for_sampled_child(const struct standstill *still, const struct wait *wait)
{
    return wait->purpose == PURPOSE_CHILD && still->with_children;
}

/* Of waits that tell little, many threads count for no more than one that tells much. */
static double interest(const struct standstill *still, const struct wait *wait)
{
    if (is_for_sampled_child(still, wait))
        return 0;
    return wait->dormant_s * (should_be_brief(wait)                ? 1e6
                              : is_spare(wait)                     ? 1
                              : wait->purpose == PURPOSE_CONDITION ? 1e2
                                                                   : 1e4);
}

static void add_dormant(struct standstill *still, const struct wait *wait)
{
    enum purpose purpose = wait->purpose;
    still->dormant_s += wait->dormant_s;
    still->held |= should_be_brief(wait);
    still->open |= purpose == PURPOSE_REQUEST || purpose == PURPOSE_INPUT ||
                   purpose == PURPOSE_SIGNAL || purpose == PURPOSE_SLEEP || wait->timed ||
                   (purpose == PURPOSE_CHILD && !still->with_children);
    for (size_t i = 0; i < WAITS_TOLD && wait; i++) {
        const struct wait *before = still->longest[i];
        if (before && interest(still, before) >= interest(still, wait))
            continue;
        still->longest[i] = wait;
        wait = before;
    }
}

/* False if some thread gets on with something. */
static bool stands_still(const struct evidence *evidence, struct standstill *still)
{
    const struct wait_stats *stats = evidence->data->waits;
    double run_s = evidence->analysis->scope.seconds, work_s = 0, cpu_s = 0, counted_s = 0;
    TABLE_FOR_EACH (const struct pool_waits, pool, &stats->pools) {
        work_s += pool->working_s;
        cpu_s += pool->cpu_s;
        counted_s += pool->counted_work_s;
    }
    /* Every shot may fall between short pieces of work, but the kernel counts them all. */
    work_s = fmax(work_s, counted_s);
    VECTOR_FOR_EACH (each, &stats->ranked) {
        const struct wait *wait = *each;
        if (wait->dormant_s > 0)
            add_dormant(still, wait);
        if (wait->purpose == PURPOSE_REQUEST && wait->seconds > run_s / 2 &&
            (!still->request || (wait->object.name && !still->request->object.name)))
            still->request = wait;
        if (wait_waking_s(wait) < run_s / 2)
            continue;
        struct dependents dependents = holdup_dependents(evidence, wait->pool);
        bool seldom = wait->purpose >= PURPOSE_BARRIER && (double)wait->pool->wakes < run_s;
        bool timer = seldom || wait->purpose == PURPOSE_SLEEP ||
                     (wait->timed && wait->purpose != PURPOSE_REPLY);
        if (!timer || wait->category != CATEGORY_IDLE || dependents.before || dependents.after)
            return false;
        still->timer = still->timer ? still->timer : wait;
        still->waking_s += wait_waking_s(wait);
    }
    /* A launched program's start is CPU time too, and a few samples are not exact. */
    return still->dormant_s > still->waking_s &&
           fmin(work_s, cpu_s > 0 ? cpu_s : work_s) <= 3 * STRAY_WORK * run_s &&
           (!still->timer || cpu_s <= STRAY_WORK * run_s || work_s <= STRAY_WORK * run_s);
}

static char *describe(const struct evidence *evidence, const struct standstill *still,
                      const char *state)
{
    const struct analysis *analysis = evidence->analysis;
    AUTO_FREE char *length = duration_text(analysis->sampling.duration_s);
    char *text = xasprintf("%s ran for %s: it is %s.",
                           still->timer ? "Only timers" : "Next to nothing", length, state);
    for (size_t i = 0; i < WAITS_TOLD && still->longest[i]; i++) {
        double threads = fmax(round(analysis_threads(analysis, still->longest[i]->seconds)), 1);
        AUTO_FREE char *who = words_threads(threads);
        AUTO_FREE char *wait = words_wait(evidence, still->longest[i]);
        words_add(&text, "%s wait%s %s.", who, threads == 1 ? "s" : "", wait);
    }
    if (still->timer && !still->request) {
        AUTO_FREE char *place = words_place(evidence, &still->timer->place);
        words_add(&text, "What wakes is in %s.", place);
    }
    return text;
}

static const char *next_step(const struct analysis *analysis, const struct wait *wait)
{
    switch (wait->purpose) {
    case PURPOSE_REQUEST:
        return "sample it under load, or see stackshot --show waits";
    case PURPOSE_CHILD:
        return analysis->bias.with_children ? "see what its children do: stackshot --show programs"
                                            : "sample its children too, with --children";
    case PURPOSE_LOCK:
        return "stackshot --show locks,stacks";
    default:
        return "stackshot --show stacks";
    }
}

static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct analysis *analysis = evidence->analysis;
    struct standstill still = {.with_children = analysis->bias.with_children};
    /* Until the kernel's first counts, no thread of a live run is known to have woken. */
    bool early = analysis->run && analysis->scope.seconds < FIRST_COUNTS_S;
    if (early || !holdup_is_knowable(evidence) || !stands_still(evidence, &still))
        return;
    /* A server's helper may wait on a connection for ever, as a replica does for its source. */
    const struct wait *odd = still.longest[0];
    bool helper = odd->purpose == PURPOSE_REPLY && !odd->pool->has_main &&
                  odd->pool->seconds < 1.5 * odd->pool->present_s;
    bool held = still.held && !(still.request && helper);
    /* What looks like a timer may be what polls for the spare threads' next job. */
    bool polled = still.timer && is_spare(odd);
    /* Where only parents are left to tell of, their children could not be read. */
    bool open = still.open || still.request || polled || odd->purpose == PURPOSE_CHILD;
    /* Whether ranks hang has been judged already, on more evidence. */
    const struct view_table *launches = evidence_table(evidence, "launches");
    bool hang = (held || !open) && !(launches && launches->rows.count) &&
                !filter_hides_activity(analysis->options.filter) &&
                analysis->sampling.duration_s >= SHORTEST_HANG_S;
    bool idle = still.request && !held;
    /* Other detectors know more of a wait that the categories count. */
    if (!hang && still.longest[0]->category != CATEGORY_IDLE)
        return;
    if (idle) {
        still.longest[0] = still.request;
        still.longest[1] = NULL;
    }
    const struct wait *first = still.longest[0];
    char *text = describe(evidence, &still, hang ? "stuck" : idle ? "idle" : "idle, or stuck");
    struct cause *cause = causes_add(causes,
                                     hang   ? "hang"
                                     : idle ? "idle"
                                            : "wait",
                                     1, text, xstrdup(next_step(evidence->analysis, first)));
    cause->precedence = idle ? PRECEDENCE_FALLBACK : PRECEDENCE_SYMPTOM;
    cause->symptoms = SYMPTOM_STANDSTILL;
    cause->explains = SYMPTOM_WAIT | SYMPTOM_RANKS_WAIT | SYMPTOM_BLOCKED_IO;
    cause_add_fact(cause, "certain", FLAG_CELL(false));
    cause_add_fact(cause, "site", PLACE_CELL(first->place));
    cause_add_fact(cause, "purpose", TEXT_CELL(purpose_name(first->purpose)));
    cause_add_fact(cause, "threads", NUMBER_CELL(analysis_threads(analysis, still.dormant_s)));
}

const struct detector standstill_detector = {
    .needs = VIEW_LIST(&waits_view, &wall_view),
    .detect = detect,
};
