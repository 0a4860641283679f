#include "aggregate/views/latency/stall_log.h"

#include "aggregate/analysis/snapshots.h"
#include "aggregate/views/calls/described.h"
#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define FEWEST_SHOTS 5
#define SHORTEST_S 0.1
#define CANDIDATES_KEPT 512
#define FALSE_ALARMS 0.001
/* A wait that takes more of the time than this is the program's normal state, and no stall. */
#define MOST_STALLED 0.35
#define MOST_USUAL 0.8
#define LEAST_WORK 0.25 /* of all work: a pool with less is in the background */

struct thread_progress {
    uint64_t serial;
    enum purpose purpose;
    const char *function;
    uint64_t turns;
    bool stirred; /* it has been seen to work or to move, so it is no spare */
    bool collects;
};

struct pool_progress {
    const struct thread_pool *pool;
    /* Of the shots since one of it was seen to stir. */
    uint64_t shots, halted_shots[PURPOSE_COUNT];
    double working_s;
    struct stretch stretch;

    /* In the latest shot. */
    uint64_t shot;
    bool stirred;
    uint32_t working, moved, waiting[PURPOSE_COUNT];
    const struct observation *waiter[PURPOSE_COUNT];
};

static void stretch_deinit(struct stretch *stretch)
{
    place_votes_deinit(&stretch->sites);
    place_votes_deinit(&stretch->behind);
    *stretch = (struct stretch){0};
}

void stall_log_deinit(struct stall_log *log)
{
    VECTOR_FOR_EACH (pool, &log->pools)
        stretch_deinit(&pool->stretch);
    stretch_deinit(&log->collection);
    holders_deinit(&log->holders);
    VECTOR_DEINIT(&log->stalls);
    VECTOR_DEINIT(&log->candidates);
    VECTOR_DEINIT(&log->pools);
    VECTOR_DEINIT(&log->threads);
    VECTOR_DEINIT(&log->in_shot);
}

static int longest_first(const void *left, const void *right)
{
    const struct work_stall *a = left, *b = right;
    int order = time_compare(a->seconds, b->seconds);
    return order ? order : (a->begin_ns > b->begin_ns) - (a->begin_ns < b->begin_ns);
}

/* Returns false if it is too short to matter. */
static bool conclude(const struct stretch *stretch, bool ongoing, struct work_stall *stall)
{
    *stall = stretch->stall;
    if (stall->collection ? stall->shots < 2
                          : stall->shots < FEWEST_SHOTS || stall->seconds < SHORTEST_S)
        return false;
    struct place_vote behind = place_votes_best(&stretch->behind);
    stall->ongoing = ongoing;
    stall->site = place_votes_best(&stretch->sites).place;
    stall->holder = 2 * stretch->holder_shots > stall->shots;
    if (stall->holder || 2 * behind.seconds > stall->seconds)
        stall->behind = behind.place;
    return true;
}

static void end_stretch(struct stall_log *log, struct stretch *stretch, bool ongoing)
{
    struct work_stall stall;
    if (!stretch->stall.shots)
        return;
    if (conclude(stretch, ongoing, &stall))
        VECTOR_PUSH(&log->candidates, stall);
    stretch_deinit(stretch);
    if (log->candidates.count < 2 * (size_t)CANDIDATES_KEPT)
        return;
    VECTOR_SORT(&log->candidates, longest_first);
    log->candidates.count = CANDIDATES_KEPT;
}

static void extend(struct stretch *stretch, const struct observed_shot *shot, uint32_t waiters,
                   const struct observation *waiter, const struct observation *culprit)
{
    struct work_stall *stall = &stretch->stall;
    double weight = (double)shot->shot->weight_ns / SECOND;
    if (!stall->shots++) {
        stall->begin_ns = shot_unix_ns(shot->run, shot->shot);
        stall->offset_ns = shot->shot->time_ns;
    }
    stall->seconds += weight;
    stall->waiting_s += weight * waiters;
    if (waiter) {
        struct place place = waiting_place(waiter);
        place_votes_add(&stretch->sites, &place, weight);
    }
    if (culprit) {
        struct place place = waiting_place(culprit);
        place_votes_add(&stretch->behind, &place, weight);
    }
}

/* HotSpot's VM thread runs each operation with the world stopped. */
static bool collects_garbage(const struct observation *seen)
{
    static const char *const operations[] = {
        "VM_*Collect*", "VM_*GC*", "VM_G1*", "VM_ZMark*", "VM_ZRelocate*", "VM_Shenandoah*", NULL};
    if (strcmp(seen->sample->thread->name, "VM Thread") != 0)
        return false;
    for (uint32_t i = 0; seen->stack && i < seen->stack->depth; i++)
        if (text_matches_any(operations, seen->stack->frames[i]->function))
            return true;
    return false;
}

/* Returns whether the thread has left a wait since the shot before, other than to wait for a lock.
 */
static bool follow(struct thread_progress *thread, const struct observation *seen)
{
    bool known = thread->serial == seen->thread_serial;
    if (known && seen->repeated)
        return false;
    struct thread_progress now = {seen->thread_serial, seen->purpose,
                                  seen->verdict.site ? seen->verdict.site->frame->function : NULL,
                                  seen->sample->lock.turns, .collects = collects_garbage(seen)};
    bool same_place = now.purpose == thread->purpose && now.function == thread->function;
    bool changed = known && (!same_place || (now.turns != thread->turns &&
                                             !(seen->sample->flags & SAMPLE_INTERRUPTED)));
    bool arrives = now.purpose == PURPOSE_LOCK && thread->purpose != PURPOSE_LOCK;
    bool moved = changed && thread->purpose != PURPOSE_NONE && !arrives;
    now.stirred = (known && thread->stirred) || changed || now.purpose == PURPOSE_NONE;
    *thread = now;
    return moved;
}

static struct pool_progress *pool_in_shot(struct stall_log *log, const struct thread_pool *known,
                                          uint64_t shot)
{
    struct pool_progress *pool = VECTOR_AT(&log->pools, known->id);
    if (pool->shot != shot) {
        pool->pool = known;
        pool->shot = shot;
        pool->stirred = false;
        pool->working = pool->moved = 0;
        memset(pool->waiting, 0, sizeof pool->waiting);
        VECTOR_PUSH(&log->in_shot, known->id);
    }
    return pool;
}

/* A thread that waits for work, or for its team, is not held up. */
static bool holds_work_up(enum purpose purpose)
{
    return purpose != PURPOSE_NONE && !purpose_is_spare_time(purpose) &&
           purpose != PURPOSE_BARRIER && purpose != PURPOSE_JOIN && purpose != PURPOSE_SPIN;
}

/* PURPOSE_NONE if the pool got on with its work. A lock's holder may be one of it, and at work. */
static enum purpose halting_purpose(const struct pool_progress *pool)
{
    if (pool->waiting[PURPOSE_LOCK])
        return pool->working + pool->moved <= 1 ? PURPOSE_LOCK : PURPOSE_NONE;
    enum purpose most = PURPOSE_NONE;
    for (enum purpose purpose = 0; purpose < PURPOSE_COUNT; purpose++)
        if (holds_work_up(purpose) && pool->waiting[purpose] > (most ? pool->waiting[most] : 0))
            most = purpose;
    return pool->working ? PURPOSE_NONE : most;
}

/* What all threads did in one shot. */
struct shot_work {
    uint32_t working;
    const struct observation *worker, *collector;
};

static void advance_pool(struct stall_log *log, struct pool_progress *pool,
                         const struct observed_shot *shot, const struct shot_work *work)
{
    enum purpose purpose = work->collector ? PURPOSE_NONE : halting_purpose(pool);
    /* A thread that rests while others work is no loss. */
    if (purpose == PURPOSE_SLEEP && work->working)
        purpose = PURPOSE_NONE;
    struct stretch *stretch = &pool->stretch;
    if (purpose != stretch->stall.purpose || (pool->moved && purpose != PURPOSE_LOCK))
        end_stretch(log, stretch, false);
    if (!purpose)
        return;
    const struct observation *waiter = pool->waiter[purpose], *culprit = NULL;
    if (purpose == PURPOSE_LOCK)
        culprit = holders_find(&log->holders, waiter->sample).seen;
    stretch->holder_shots += culprit != NULL;
    if (!culprit && work->working == 1 && (purpose == PURPOSE_LOCK || purpose >= PURPOSE_BARRIER))
        culprit = work->worker;
    pool->halted_shots[purpose]++;
    stretch->stall.pool = pool->pool;
    stretch->stall.purpose = purpose;
    extend(stretch, shot, pool->waiting[purpose], waiter, culprit);
}

static void add_sample(struct stall_log *log, const struct observation *seen, uint64_t shot,
                       struct shot_work *work)
{
    struct thread_progress *thread = VECTOR_AT(&log->threads, seen->sample->thread->slot);
    struct pool_progress *pool = pool_in_shot(log, seen->pool, shot);
    bool moved = follow(thread, seen);
    pool->shots += thread->stirred && !pool->stirred;
    pool->stirred |= thread->stirred;
    work->collector = thread->collects ? seen : work->collector;
    if (seen->purpose == PURPOSE_NONE) {
        work->working++;
        work->worker = seen;
        pool->working++;
        pool->working_s += seen->scope->weight;
        log->working_s += seen->scope->weight;
        return;
    }
    pool->moved += moved;
    if (thread->stirred && sample_awaits_lock(seen->sample)) {
        pool->waiting[seen->purpose]++;
        pool->waiter[seen->purpose] = seen;
    }
}

void stall_log_shot(struct stall_log *log, const struct observed_shot *shot)
{
    struct shot_work work = {0};
    holders_shot(&log->holders, shot);
    log->in_shot.count = 0;
    for (size_t i = 0; i < shot->count; i++)
        add_sample(log, shot->observations[i], shot->number, &work);
    VECTOR_FOR_EACH (id, &log->in_shot)
        advance_pool(log, &log->pools.items[*id], shot, &work);
    if (!work.collector) {
        end_stretch(log, &log->collection, false);
        return;
    }
    log->collection.stall.collection = true;
    log->collection_s += work.collector->scope->weight;
    extend(&log->collection, shot, 0, NULL, NULL);
}

void stall_log_event(struct stall_log *log, const struct event *event)
{
    holders_event(&log->holders, event);
    if (event->type != EVENT_RUN_BEGIN)
        return;
    VECTOR_FOR_EACH (pool, &log->pools)
        end_stretch(log, &pool->stretch, true);
    end_stretch(log, &log->collection, true);
}

/* Were shots independent, how many so long would the pool's other such waits make in this run? */
static bool is_unusual(const struct stall_log *log, const struct work_stall *stall)
{
    const struct pool_progress *pool = &log->pools.items[stall->pool->id];
    double stalled = 0, shots = (double)pool->shots;
    VECTOR_FOR_EACH (other, &log->stalls)
        if (other->pool == stall->pool && other->purpose == stall->purpose &&
            2 * other->shots >= stall->shots)
            stalled += (double)other->shots;
    if (stalled > MOST_STALLED * shots || pool->working_s < LEAST_WORK * log->working_s ||
        !(pool->working_s > 0))
        return false;
    double usual = ((double)pool->halted_shots[stall->purpose] - stalled + 1) / (shots - stalled);
    return usual <= MOST_USUAL && shots * pow(usual, (double)stall->shots) < FALSE_ALARMS;
}

void stall_log_finish(struct stall_log *log)
{
    struct work_stall stall;
    log->stalls.count = 0;
    VECTOR_FOR_EACH (candidate, &log->candidates)
        VECTOR_PUSH(&log->stalls, *candidate);
    VECTOR_FOR_EACH (pool, &log->pools)
        if (conclude(&pool->stretch, true, &stall))
            VECTOR_PUSH(&log->stalls, stall);
    if (conclude(&log->collection, true, &stall))
        VECTOR_PUSH(&log->stalls, stall);

    AUTO_FREE bool *wanted = xcalloc(log->stalls.count + 1, sizeof *wanted);
    for (size_t i = 0; i < log->stalls.count; i++)
        wanted[i] = log->stalls.items[i].collection || is_unusual(log, &log->stalls.items[i]);
    size_t kept = 0;
    for (size_t i = 0; i < log->stalls.count; i++)
        if (wanted[i])
            log->stalls.items[kept++] = log->stalls.items[i];
    log->stalls.count = kept;
    VECTOR_SORT(&log->stalls, longest_first);
}
