#include "aggregate/verdict/holdup.h"

#include "aggregate/verdict/words.h"
#include "aggregate/views/latency/wall_clock.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define BUSY 0.75      /* of the wall clock, with some thread at work */
#define PRINCIPAL 0.2  /* of the program's CPU time, or of its wake-ups */
#define LEAST_WAIT 0.3 /* of a pool's time */
#define MOSTLY 0.5
#define NEARLY_ALL 0.9
#define STEADY 0.7
#define LIKE_PACE 0.25 /* stages pass the same items on, so they wake about as often */
#define WORKING_POOL 0.02
#define FEWEST_WAKES 2.0 /* a second, for each thread */

bool holdup_is_knowable(const struct evidence *evidence)
{
    char *const *given = evidence->analysis->options.filter->given;
    return evidence->data->waits && evidence->data->wall && !evidence_is_thin(evidence) &&
           !given[FILTER_WITHIN] && !given[FILTER_CATEGORY];
}

/* A recording's filters may leave none of the kernel's counts, and then the samples must do. */
static double work_of(const struct pool_waits *pool)
{
    return pool->cpu_s > 0 ? pool->cpu_s : pool->working_s;
}

struct totals {
    double work_s, wakes;
    double working_s, polling_s; /* by the samples */
    bool busy;
    bool serves; /* some thread waits for requests */
};

static struct totals totals_of(const struct evidence *evidence)
{
    const struct wait_stats *stats = evidence->data->waits;
    struct totals totals = {.busy = wall_clock_unworked(evidence->data->wall) <= 1 - BUSY};
    TABLE_FOR_EACH (const struct pool_waits, pool, &stats->pools) {
        totals.work_s += work_of(pool);
        totals.working_s += pool->working_s;
        totals.wakes += (double)pool->wakes;
    }
    VECTOR_FOR_EACH (wait, &stats->ranked) {
        totals.serves |= (*wait)->purpose == PURPOSE_REQUEST &&
                         (*wait)->seconds > MOSTLY * (*wait)->pool->seconds;
        totals.polling_s += wait_is_poll(*wait) ? (*wait)->seconds : 0;
    }
    return totals;
}

static bool does_the_work(const struct pool_waits *pool, const struct totals *totals)
{
    return work_of(pool) >= PRINCIPAL * totals->work_s;
}

static bool is_for_other_threads(const struct wait *wait)
{
    return wait->purpose >= PURPOSE_BARRIER;
}

struct dependents holdup_dependents(const struct evidence *evidence, const struct pool_waits *pool)
{
    struct dependents found = {0};
    VECTOR_FOR_EACH (each, &evidence->data->waits->ranked) {
        const struct wait *wait = *each;
        const struct pool_waits *other = wait->pool;
        if (other == pool || other->pool->program != pool->pool->program ||
            !is_for_other_threads(wait) || wait_share_of_pool(wait) < MOSTLY)
            continue;
        /* A wait with a timeout and without a telling name is most often a housekeeper's. */
        bool works = other->working_s >= WORKING_POOL * pool_waking_s(other);
        bool keeps_pace = (double)other->wakes >= LIKE_PACE * (double)pool->wakes &&
                          (double)other->wakes >= FEWEST_WAKES * evidence->analysis->scope.seconds;
        if (wait->purpose == PURPOSE_CONDITION && wait->timed ? !works : !works && !keeps_pace)
            continue;
        const struct wait **side = wait->purpose == PURPOSE_ROOM ? &found.before : &found.after;
        /* A thread that only joins the stages is not the next of them. */
        if (!*side || ((*side)->purpose == PURPOSE_JOIN && wait->purpose != PURPOSE_JOIN))
            *side = wait;
    }
    return found;
}

void holdup_tell_dependents(const struct evidence *evidence, struct dependents dependents,
                            char **text)
{
    const struct wait *sides[] = {dependents.before, dependents.after};
    for (size_t i = 0; i < ARRAY_LENGTH(sides); i++) {
        if (!sides[i])
            continue;
        AUTO_FREE char *wait = words_wait(evidence, sides[i]);
        double threads = analysis_threads(evidence->analysis, wait_waking_s(sides[i]));
        AUTO_FREE char *who = words_threads(threads);
        words_add(text, "%s, %s wait%s %s.",
                  !i                  ? "Before it"
                  : dependents.before ? "After it"
                                      : "Meanwhile",
                  who, fabs(threads - 1) < 0.05 ? "s" : "", wait);
    }
}

/* Python's semaphores are made of conditions, but are taken by these methods. */
static bool is_at_semaphore(const struct wait *wait)
{
    const char *call = wait->place.call;
    return !strcmp(wait->kind, "semaphore") ||
           (call && (text_ends_with(call, "acquire") || text_ends_with(call, "__enter__")));
}

/* Another pool wakes about as often, as one does that hands out the jobs. */
static bool may_be_fed(const struct evidence *evidence, const struct pool_waits *pool)
{
    TABLE_FOR_EACH (const struct pool_waits, other, &evidence->data->waits->pools)
        if (other != pool && other->pool->program == pool->pool->program &&
            (double)other->wakes > LIKE_PACE * (double)pool->wakes)
            return true;
    return false;
}

/*
 * A few of the pool get past it at a time, and always as many. So it is too where threads take
 * turns to wait for requests, and then none is held up.
 */
static bool is_gate(const struct evidence *evidence, const struct wait *wait)
{
    if (wait->purpose != PURPOSE_CONDITION)
        return wait->purpose == PURPOSE_RESOURCE;
    /* One thread alone takes no turns: it is a parent, say, that waits for its workers. */
    if (!wait->several)
        return false;
    /* In its own loop a thread waits for its next job, unless the pool itself gives the permits. */
    bool in_own_loop = wait->place.function == wait->pool->pool->entry;
    if ((in_own_loop && (!is_at_semaphore(wait) || may_be_fed(evidence, wait->pool))) ||
        (double)wait->steady_shots < STEADY * (double)wait->shots)
        return false;
    double rest = pool_waking_s(wait->pool) - wait_waking_s(wait);
    VECTOR_FOR_EACH (other, &evidence->data->waits->ranked)
        if ((*other)->pool == wait->pool && purpose_is_spare_time((*other)->purpose) &&
            wait_waking_s(*other) > LEAST_WAIT * rest)
            return false;
    return true;
}

/*
 * From 0 to 1: how much speaks for other threads waiting on this pool. Any timer sleeps while they
 * wait, but a stage wakes about as often as they do, and has more to do when it wakes.
 */
static double is_waited_for(const struct evidence *evidence, const struct pool_waits *pool,
                            const struct totals *totals)
{
    struct dependents dependents = holdup_dependents(evidence, pool);
    /* A server's workers wait for its clients. */
    const struct wait *wait = dependents.before ? dependents.before
                              : totals->serves  ? NULL
                                                : dependents.after;
    if (!wait || totals->busy)
        return 0;
    double own = (double)pool->wakes + 1, theirs = (double)wait->pool->wakes + 1;
    return 0.5 + 0.4 * fmin(own, theirs) / fmax(own, theirs) +
           (totals->work_s > 0 ? 0.1 * work_of(pool) / totals->work_s : 0);
}

/* Of the time in which the pool had work to do. */
static double share_of_work(const struct evidence *evidence, const struct wait *wait)
{
    double whole = pool_waking_s(wait->pool);
    VECTOR_FOR_EACH (other, &evidence->data->waits->ranked)
        if ((*other)->pool == wait->pool &&
            (purpose_is_spare_time((*other)->purpose) ||
             ((*other)->purpose == PURPOSE_CONDITION &&
              (double)(*other)->steady_shots < STEADY * (double)(*other)->shots)))
            whole -= wait_waking_s(*other);
    return whole > 0 ? fmin(wait_waking_s(wait) / whole, 1) : 0;
}

/* How much speaks for this wait being the one: 0 if it is not. */
static double weigh(const struct evidence *evidence, const struct wait *wait,
                    const struct totals *totals)
{
    const struct pool_waits *pool = wait->pool;
    double seconds = wait_waking_s(wait), run_s = evidence->analysis->scope.seconds;
    bool works = does_the_work(pool, totals);
    if (seconds < LEAST_WAIT * run_s)
        return 0;
    if (is_gate(evidence, wait))
        return works && wait_share_of_pool(wait) >= LEAST_WAIT ? 2 * seconds : 0;
    if (is_for_other_threads(wait) || share_of_work(evidence, wait) < LEAST_WAIT)
        return 0;
    /* A library's helper thread talks to its peer too, but never in the program's own code. */
    bool lively = wait->own && (double)pool->wakes >= FEWEST_WAKES * seconds;
    double stage = run_s * is_waited_for(evidence, pool, totals);
    /* In a server that has nothing to do, its timers are all the work that there is. */
    bool only_timer = totals->serves && pool->working_s < WORKING_POOL * pool_waking_s(pool) &&
                      wait_share_of_pool(wait) > NEARLY_ALL;
    switch (wait->brief_connections && lively ? PURPOSE_REPLY : wait->purpose) {
    case PURPOSE_REPLY:
        return works || stage > 0 || (lively && (!totals->busy || seconds > 1.5 * run_s))
                   ? 2 * seconds
                   : 0;
    case PURPOSE_INPUT:
    case PURPOSE_OUTPUT:
    case PURPOSE_CHILD:
        /* If the other end is sampled too and is busy, its work is the answer. */
        if (totals->busy && (wait->object.peer || wait->purpose == PURPOSE_CHILD))
            return 0;
        return fmax(works ? seconds : 0, stage);
    case PURPOSE_SLEEP:
        /* The work goes on meanwhile, on threads that may share a pool with the sleeper. */
        if (stage <= 0 && (totals->busy || totals->polling_s >= BUSY * run_s) &&
            wait->paced_s < PRINCIPAL * (totals->working_s + totals->polling_s))
            return 0;
        return stage > 0 ? stage : works && !only_timer ? fmin(seconds, run_s) / 4 : 0;
    default:
        return 0;
    }
}

const struct wait *holdup_find(const struct evidence *evidence)
{
    if (!holdup_is_knowable(evidence))
        return NULL;
    struct totals totals = totals_of(evidence);
    const struct wait *best = NULL;
    double most = 0;
    VECTOR_FOR_EACH (wait, &evidence->data->waits->ranked) {
        double weight = weigh(evidence, *wait, &totals);
        if (weight > most) {
            best = *wait;
            most = weight;
        }
    }
    return best;
}

const struct wait *holdup_find_spare_time(const struct evidence *evidence)
{
    if (!holdup_is_knowable(evidence))
        return NULL;
    struct totals totals = totals_of(evidence);
    const struct wait *request = NULL;
    VECTOR_FOR_EACH (each, &evidence->data->waits->ranked) {
        const struct wait *wait = *each;
        if (purpose_is_spare_time(wait->purpose) && does_the_work(wait->pool, &totals) &&
            wait_share_of_pool(wait) >= MOSTLY)
            return wait;
        if (wait->purpose == PURPOSE_REQUEST && !request)
            request = wait;
    }
    return request;
}

double holdup_scale(const struct evidence *evidence)
{
    const struct wait *wait = holdup_find(evidence);
    double active = scope_sums(&evidence->analysis->scope, BASIS_ACTIVE).sum;
    double more = wait && wait->category == CATEGORY_IDLE ? wait_waking_s(wait) : 0;
    return active > 0 ? active / (active + more) : !wait;
}
