#include "aggregate/views/threads/thread_stats.h"

#include "base/clock.h"
#include "base/text.h"

#include <string.h>

static void join_pool(struct thread_stats *stats, struct counted_thread *thread,
                      const struct thread_pool *known)
{
    struct pool *pool = table_get(&stats->pools, &known->id, sizeof known->id, sizeof *pool, NULL);
    pool->program = known->program;
    pool->sums.entry = known->entry;
    free(pool->sums.name);
    pool->sums.name = xstrdup(known->name);
    pool->threads += pool != thread->pool;
    thread->pool = pool;
}

static struct counted_thread **find_by_tid(struct thread_stats *stats,
                                           const struct known_process *process, int32_t tid)
{
    uintptr_t key[] = {(uintptr_t)process, (uint32_t)tid};
    return table_get(&stats->by_tid, key, sizeof key, sizeof(struct counted_thread *), NULL);
}

static void forget_tid(struct thread_stats *stats, const struct counted_thread *thread)
{
    struct counted_thread **known = find_by_tid(stats, thread->process, thread->sums.tid);
    if (!*known || *known == thread)
        table_remove(&stats->by_tid, known);
}

static struct counted_thread *enter(struct thread_stats *stats, const struct observation *seen)
{
    int32_t tid = seen->sample->thread->tid;
    struct counted_thread **known = find_by_tid(stats, seen->process, tid);
    if (!*known || (*known)->present) {
        *known = NEW(struct counted_thread);
        **known = (struct counted_thread){
            .sums.tid = tid, .process = seen->process, .pid = seen->sample->thread->process->pid};
        stats->seen++;
        VECTOR_PUSH(&stats->threads, *known);
    }
    (*known)->present = true;
    stats->present++;
    return *known;
}

static struct counted_thread *identify(struct thread_stats *stats, const struct observation *seen)
{
    const struct thread *now = seen->sample->thread;
    struct counted_thread **slot = VECTOR_AT(&stats->slots, now->slot);
    bool changed = !*slot || (*slot)->renames != now->renames;
    if (!*slot)
        *slot = enter(stats, seen);
    struct counted_thread *thread = *slot;
    const struct site *site = seen->verdict.site;
    if (!thread->sums.entry && site && site->entry) {
        thread->sums.entry = site->entry->function;
        changed = true;
    }
    if (changed) {
        free(thread->sums.name);
        thread->sums.name = xstrdup(now->name);
        thread->renames = now->renames;
        join_pool(stats, thread, seen->pool);
    }
    return thread;
}

static void add_to_scope(struct thread_sums *sums, const struct observation *seen)
{
    scope_follow(&sums->scope, seen->scope);
    scope_add_observation(&sums->scope, seen);
}

static void add_to_category(struct thread_sums *sums, const struct observation *seen)
{
    share_add(&sums->categories[seen->verdict.category], &sums->scope, seen->active);
}

void thread_stats_add_shot(struct thread_stats *stats, const struct observed_shot *shot)
{
    for (size_t i = 0; i < shot->count; i++) {
        struct counted_thread *thread = identify(stats, shot->observations[i]);
        add_to_scope(&thread->sums, shot->observations[i]);
        add_to_scope(&thread->pool->sums, shot->observations[i]);
    }
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct counted_thread *thread = stats->slots.items[seen->sample->thread->slot];
        add_to_category(&thread->sums, seen);
        add_to_category(&thread->pool->sums, seen);
    }
}

static void counters_add(struct kernel_counters *counters, const struct usage *usage)
{
    counters->wall += (double)usage->wall_ns / SECOND;
    counters->cpu += (double)usage->cpu_ns / SECOND;
    counters->user += (double)usage->user_ns / SECOND;
    counters->system += (double)usage->system_ns / SECOND;
    counters->queued += (double)usage->queued_ns / SECOND;
    counters->voluntary_switches += usage->voluntary_switches;
    counters->involuntary_switches += usage->involuntary_switches;
    counters->migrations += usage->migrations;
    counters->minor_faults += usage->minor_faults;
    counters->major_faults += usage->major_faults;
}

int thread_sums_compare(const void *left, const void *right)
{
    const struct thread_sums *a = *(struct thread_sums *const *)left;
    const struct thread_sums *b = *(struct thread_sums *const *)right;
    for (enum basis basis = BASIS_ACTIVE; basis <= BASIS_ALL; basis++) {
        double time_a = scope_sums(&a->scope, basis).sum, time_b = scope_sums(&b->scope, basis).sum;
        if (time_compare(time_a, time_b))
            return time_compare(time_a, time_b);
    }
    if (a->tid != b->tid)
        return a->tid < b->tid ? -1 : 1;
    int order = text_compare(a->name, b->name);
    return order ? order : text_compare(a->entry, b->entry);
}

static void thread_destroy(struct counted_thread *thread)
{
    free(thread->sums.name);
    free(thread);
}

static void prune(struct thread_stats *stats)
{
    if (stats->threads.count - stats->present < (size_t)2 * MOST_THREADS_KEPT)
        return;
    VECTOR_SORT(&stats->threads, thread_sums_compare);
    size_t kept = 0, absent = 0;
    VECTOR_FOR_EACH (thread, &stats->threads) {
        if ((*thread)->present || ++absent <= MOST_THREADS_KEPT) {
            stats->threads.items[kept++] = *thread;
        } else {
            forget_tid(stats, *thread);
            thread_destroy(*thread);
            stats->dropped++;
        }
    }
    stats->threads.count = kept;
}

static void leave(struct thread_stats *stats, struct counted_thread **slot)
{
    (*slot)->present = false;
    stats->present--;
    *slot = NULL;
}

void thread_stats_accept(struct thread_stats *stats, const struct event *event)
{
    if (event->type == EVENT_USAGE && event->usage->thread) {
        struct counted_thread *thread = *VECTOR_AT(&stats->slots, event->usage->thread->slot);
        if (thread) {
            counters_add(&thread->sums.counters, event->usage);
            counters_add(&thread->pool->sums.counters, event->usage);
        }
    } else if (event->type == EVENT_THREAD_END) {
        struct counted_thread **slot = VECTOR_AT(&stats->slots, event->thread->slot);
        if (*slot) {
            forget_tid(stats, *slot);
            leave(stats, slot);
            prune(stats);
        }
    } else if (event->type == EVENT_RUN_BEGIN) {
        VECTOR_FOR_EACH (slot, &stats->slots)
            if (*slot)
                leave(stats, slot);
        prune(stats);
    }
}

void thread_stats_deinit(struct thread_stats *stats)
{
    VECTOR_FOR_EACH (thread, &stats->threads)
        thread_destroy(*thread);
    TABLE_FOR_EACH (struct pool, pool, &stats->pools)
        free(pool->sums.name);
    VECTOR_DEINIT(&stats->threads);
    VECTOR_DEINIT(&stats->slots);
    table_deinit(&stats->by_tid);
    table_deinit(&stats->pools);
}
