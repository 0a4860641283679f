#include "aggregate/views/latency/wait_stats.h"

#include "aggregate/analysis/window.h"
#include "aggregate/views/calls/described.h"
#include "aggregate/views/view.h"
#include "base/clock.h"
#include "base/text.h"

#include <string.h>

#define MOST_WAITS 20000 /* then new ones are told apart only by their pool and purpose */
/* Of the run: a launched program's threads take some of it to start. */
#define DORMANT_PART 0.75
/* Of a thread's own life, if it began late, and at least this long. */
#define DORMANT_LIFE_PART 0.95
#define DORMANT_LIFE_S 2.0
/* A thread that has just begun may take a lock or two on its way into its wait. */
#define SETTLING_WAKES 2
#define WAKE_CPU_NS (50 * MICROSECOND)
#define BUSY_WAKES 10  /* a second: more than shutting down would explain */
#define NEXT_COUNT 1.5 /* intervals, within which it would have come */
/* Each stops the thread once, and lets it fall asleep again. */
#define SWITCHES_PER_INTERRUPT 2

/* Shots in a row that found a thread in one wait, with no sign that it woke. */
struct stint {
    struct wait *wait;
    double seconds;
};

struct waiting_thread {
    uint64_t serial;
    struct pool_waits *pool;
    struct stint stint, longest;
    /*
     * The kernel's counts come at intervals, and only for threads that ran. The first one in a
     * stint may be from before it, so the stint must then outlast the time for another.
     */
    bool counted;
    double doubtful_until_s;
    bool longest_uncounted; /* it ended after the latest count */
    uint64_t interrupts;    /* since the last count */
    bool starting;          /* its next count includes its program's start */
    double life_s;
    struct wait *last_sleep;
    double since_sleep_s; /* at work, or polling */
};

void wait_stats_deinit(struct wait_stats *stats)
{
    TABLE_FOR_EACH (struct wait, wait, &stats->waits)
        wait_object_deinit(&wait->object);
    TABLE_FOR_EACH (struct pool_waits, pool, &stats->pools)
        place_votes_deinit(&pool->work);
    table_deinit(&stats->waits);
    table_deinit(&stats->pools);
    holders_deinit(&stats->holders);
    VECTOR_DEINIT(&stats->ranked);
    VECTOR_DEINIT(&stats->threads);
    VECTOR_DEINIT(&stats->ended);
    VECTOR_DEINIT(&stats->in_shot);
}

/* The innermost, unless it runs an event loop of its own, or a whole module or notebook cell. */
static const char *find_coroutine(const struct stack *stack)
{
    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        if (frame->flags & FRAME_COROUTINE)
            return frame->function;
        if (frame->language != LANGUAGE_NATIVE &&
            (text_ends_with(frame->function, "_run_once") || !strcmp(frame->function, "<module>")))
            break;
    }
    return NULL;
}

/* A connection that lasts for one request is mostly closed before it can be described. */
static bool is_on_brief_connection(const struct observation *seen)
{
    const struct sample *sample = seen->sample;
    return seen->purpose == PURPOSE_INPUT &&
           (sample->watch ? !sample->watch->count
                          : sample->descriptor && sample->descriptor->kind == DESCRIPTOR_SOCKET);
}

static struct wait *find_wait(struct wait_stats *stats, struct pool_waits *pool,
                              const struct observation *seen)
{
    struct place place = waiting_place(seen);
    const char *coroutine = find_coroutine(seen->stack);
    bool brief = is_on_brief_connection(seen);
    uintptr_t key[] = {(uintptr_t)pool,
                       brief ? PURPOSE_REPLY : seen->purpose,
                       seen->verdict.category,
                       (uintptr_t)seen->verdict.kind,
                       (uintptr_t)place.function,
                       (uintptr_t)place.file,
                       place.line,
                       (uintptr_t)place.caller,
                       (uintptr_t)place.call,
                       (uintptr_t)coroutine};
    bool room =
        table_count(&stats->waits) < MOST_WAITS || table_find(&stats->waits, key, sizeof key);
    bool added;
    struct wait *wait =
        table_get(&stats->waits, key, room ? sizeof key : 3 * sizeof *key, sizeof *wait, &added);
    if (added)
        *wait = (struct wait){pool,
                              seen->purpose,
                              seen->verdict.category,
                              seen->verdict.kind,
                              .place = room ? place : (struct place){.function = "[other sites]"},
                              .coroutine = room ? coroutine : NULL,
                              .first_serial = seen->thread_serial};
    wait->several |= seen->thread_serial != wait->first_serial;
    /* One that was described tells for the others at its site. */
    if (seen->purpose == PURPOSE_REPLY)
        wait->purpose = PURPOSE_REPLY;
    wait->brief_connections |= brief;
    wait->own |= seen->verdict.site && seen->verdict.site->own;
    wait->timed |= seen->sample->syscall && seen->sample->timeout_ns != TIMEOUT_NONE;
    wait_object_add(&wait->object, seen->sample);
    return wait;
}

static struct stint longest_stint(const struct waiting_thread *thread)
{
    bool counts = thread->stint.wait && thread->stint.seconds > thread->doubtful_until_s;
    return counts && thread->stint.seconds > thread->longest.seconds ? thread->stint
                                                                     : thread->longest;
}

static void begin_stint(struct waiting_thread *thread, struct wait *wait)
{
    struct stint longest = longest_stint(thread);
    thread->longest_uncounted |= longest.seconds > thread->longest.seconds;
    thread->longest = longest;
    thread->stint = (struct stint){wait, 0};
    thread->counted = false;
    thread->doubtful_until_s = 0;
}

static struct waiting_thread *follow(struct wait_stats *stats, const struct observation *seen,
                                     const struct run *run)
{
    const struct sample *sample = seen->sample;
    struct waiting_thread *thread = VECTOR_AT(&stats->threads, sample->thread->slot);
    bool born = thread->serial != seen->thread_serial;
    if (born)
        *thread =
            (struct waiting_thread){.serial = seen->thread_serial,
                                    .starting = window_process_start(run, sample->thread->process) >
                                                window_add(run->start_unix_ns, -SECOND)};
    if (!thread->pool || thread->pool->pool != seen->pool) {
        thread->pool = table_get(&stats->pools, &seen->pool->id, sizeof seen->pool->id,
                                 sizeof *thread->pool, NULL);
        thread->pool->pool = seen->pool;
        /* A server may start a thread for a request, where another would wake one. */
        thread->pool->wakes += born && thread->pool->seconds > 0;
        thread->pool->has_others |= sample->thread->tid != sample->thread->process->pid;
        thread->pool->has_main |= sample->thread->tid == sample->thread->process->pid;
    } else if (seen->repeated) {
        return thread;
    }
    thread->interrupts += (sample->flags & SAMPLE_INTERRUPTED) != 0;
    struct wait *wait = seen->purpose == PURPOSE_NONE ? NULL : find_wait(stats, thread->pool, seen);
    if (wait != thread->stint.wait)
        begin_stint(thread, wait);
    return thread;
}

static void add_sample(struct wait_stats *stats, const struct observation *seen,
                       const struct run *run, uint64_t shot)
{
    double weight = seen->scope->weight;
    struct waiting_thread *thread = follow(stats, seen, run);
    struct pool_waits *pool = thread->pool;
    struct wait *wait = thread->stint.wait;
    thread->life_s += weight;
    pool->seconds += weight;
    pool->present = pool->shot == shot ? pool->present + 1 : 1;
    pool->present_s += pool->shot == shot ? 0 : weight;
    pool->shot = shot;
    if (!wait) {
        struct place place = working_place(seen);
        pool->working_s += weight;
        place_votes_add(&pool->work, &place, weight);
        thread->since_sleep_s += weight;
        return;
    }
    thread->since_sleep_s += wait_is_poll(wait) ? weight : 0;
    if (wait->purpose == PURPOSE_SLEEP) {
        wait->paced_s += thread->since_sleep_s;
        thread->last_sleep = wait;
        thread->since_sleep_s = 0;
    }
    /* One that spins never falls asleep, so nothing would tell that it had left in between. */
    if (seen->sample->state != STATE_RUNNING)
        thread->stint.seconds += weight;
    wait->seconds += weight;
    if (wait->shot != shot) {
        wait->waiters = 0;
        VECTOR_PUSH(&stats->in_shot, wait);
    }
    wait->shot = shot;
    wait->waiters++;
}

static void add_holder(struct wait_stats *stats, const struct observation *seen)
{
    const struct observation *holder = holders_find(&stats->holders, seen->sample).seen;
    if (!holder || !holder->passed || (holder->sample->flags & SAMPLE_STATE_UNSEEN))
        return;
    struct wait *wait = stats->threads.items[seen->sample->thread->slot].stint.wait;
    const struct wait *other = stats->threads.items[holder->sample->thread->slot].stint.wait;
    double weight = seen->scope->weight;
    wait->holder_seen_s += weight;
    if (other != wait->holder_wait && wait->holder_lead_s < weight) {
        wait->holder_wait = other;
        wait->holder_lead_s = wait->holder_wait_s = 0;
    }
    wait->holder_lead_s += other == wait->holder_wait ? weight : -weight;
    wait->holder_wait_s += other == wait->holder_wait ? weight : 0;
}

void wait_stats_shot(struct wait_stats *stats, const struct observed_shot *shot)
{
    holders_shot(&stats->holders, shot);
    stats->run_s += (double)shot->shot->weight_ns / SECOND;
    stats->in_shot.count = 0;
    for (size_t i = 0; i < shot->count; i++)
        add_sample(stats, shot->observations[i], shot->run, shot->number);
    for (size_t i = 0; i < shot->count; i++)
        if (shot->observations[i]->purpose == PURPOSE_LOCK &&
            sample_awaits_lock(shot->observations[i]->sample))
            add_holder(stats, shot->observations[i]);
    VECTOR_FOR_EACH (each, &stats->in_shot) {
        struct wait *wait = *each;
        uint32_t elsewhere = wait->pool->present - wait->waiters;
        wait->shots++;
        wait->steady_shots += elsewhere && elsewhere == wait->elsewhere;
        wait->elsewhere = elsewhere;
    }
}

static void take_usage(struct waiting_thread *thread, const struct usage *usage)
{
    uint64_t ours = SWITCHES_PER_INTERRUPT * thread->interrupts;
    /* The last count of a thread that has ended has only its CPU time. */
    uint64_t switches = usage->voluntary_switches ? usage->voluntary_switches
                                                  : (uint64_t)(usage->cpu_ns / WAKE_CPU_NS);
    uint64_t wakes = switches > ours ? switches - ours : 0;
    thread->interrupts = 0;
    thread->pool->wakes += usage->voluntary_switches ? wakes : 0;
    thread->pool->cpu_s += (double)usage->cpu_ns / SECOND;
    double work_ns = (double)usage->cpu_ns - (double)switches * WAKE_CPU_NS;
    thread->pool->counted_work_s += work_ns > 0 && !thread->starting ? work_ns / SECOND : 0;
    thread->starting = false;
    double wall_s = (double)usage->wall_ns / SECOND;
    if (thread->longest_uncounted && wakes > SETTLING_WAKES && (double)wakes > BUSY_WAKES * wall_s)
        thread->longest.seconds -= wall_s;
    if (wakes > SETTLING_WAKES && thread->counted)
        thread->stint.seconds = 0;
    if (wakes && thread->counted)
        begin_stint(thread, thread->stint.wait);
    if (wakes > SETTLING_WAKES)
        thread->doubtful_until_s = thread->stint.seconds + NEXT_COUNT * wall_s;
    thread->counted = true;
    thread->longest_uncounted = false;
}

static bool spans_run(const struct wait_stats *stats, const struct stint *stint)
{
    return stint->wait && stint->seconds >= DORMANT_PART * stats->run_s;
}

/* All threads end with their process, so only the run's end tells if this one left early. */
static void end_thread(struct wait_stats *stats, struct waiting_thread *thread)
{
    struct stint longest = longest_stint(thread);
    *thread = (struct waiting_thread){0};
    if (spans_run(stats, &longest))
        VECTOR_PUSH(&stats->ended, longest);
}

static void book_dormant(const struct stint *stint, bool run_is_over)
{
    *(run_is_over ? &stint->wait->ended_dormant_s : &stint->wait->dormant_s) += stint->seconds;
}

static void find_dormant(struct wait_stats *stats, bool run_is_over)
{
    VECTOR_FOR_EACH (stint, &stats->ended)
        if (spans_run(stats, stint))
            book_dormant(stint, run_is_over);
    VECTOR_FOR_EACH (thread, &stats->threads) {
        struct stint longest = longest_stint(thread);
        if (spans_run(stats, &longest) || (longest.wait && longest.seconds >= DORMANT_LIFE_S &&
                                           longest.seconds >= DORMANT_LIFE_PART * thread->life_s))
            book_dormant(&longest, run_is_over);
    }
}

static void end_run(struct wait_stats *stats)
{
    find_dormant(stats, true);
    VECTOR_DEINIT(&stats->threads);
    VECTOR_DEINIT(&stats->ended);
    stats->run_s = 0;
}

void wait_stats_event(struct wait_stats *stats, const struct event *event)
{
    holders_event(&stats->holders, event);
    if (event->type == EVENT_RUN_BEGIN) {
        end_run(stats);
    } else if (event->type == EVENT_THREAD_END) {
        struct waiting_thread *thread = VECTOR_AT(&stats->threads, event->thread->slot);
        /* One that is started for a single request may do its work after its only sleep. */
        if (thread->last_sleep && event->thread->tid != event->thread->process->pid)
            thread->last_sleep->paced_s += thread->since_sleep_s;
        end_thread(stats, thread);
    } else if (event->type == EVENT_USAGE && event->usage->thread) {
        struct waiting_thread *thread = VECTOR_AT(&stats->threads, event->usage->thread->slot);
        if (thread->pool)
            take_usage(thread, event->usage);
    }
}

static int compare_waits(const void *left, const void *right)
{
    const struct wait *a = *(struct wait *const *)left, *b = *(struct wait *const *)right;
    int order = time_compare(wait_waking_s(a), wait_waking_s(b));
    order = order ? order : time_compare(a->seconds, b->seconds);
    order = order ? order : place_compare(&a->place, &b->place);
    order = order ? order : (int)a->purpose - (int)b->purpose;
    order = order ? order : text_compare(a->kind, b->kind);
    order = order ? order : text_compare(a->pool->pool->program, b->pool->pool->program);
    return order ? order : text_compare(pool_label(a->pool->pool), pool_label(b->pool->pool));
}

void wait_stats_finish(struct wait_stats *stats)
{
    TABLE_FOR_EACH (struct wait, wait, &stats->waits)
        wait->dormant_s = wait->ended_dormant_s;
    find_dormant(stats, false);
    stats->ranked.count = 0;
    stats->waking_s = 0;
    TABLE_FOR_EACH (struct pool_waits, pool, &stats->pools)
        pool->dormant_s = 0;
    TABLE_FOR_EACH (struct wait, wait, &stats->waits) {
        wait->pool->dormant_s += wait->dormant_s;
        VECTOR_PUSH(&stats->ranked, wait);
    }
    TABLE_FOR_EACH (struct pool_waits, pool, &stats->pools)
        stats->waking_s += pool_waking_s(pool);
    VECTOR_SORT(&stats->ranked, compare_waits);
}

double wait_share_of_pool(const struct wait *wait)
{
    double whole = pool_waking_s(wait->pool);
    return whole > 0 ? wait_waking_s(wait) / whole : 0;
}

const struct wait *wait_of_holder(const struct wait *wait)
{
    return 2 * wait->holder_wait_s > wait->seconds ? wait->holder_wait : NULL;
}
