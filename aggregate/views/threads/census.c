#include "aggregate/views/threads/census.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* "io-12" gives "io-*", which --thread takes. */
static char *pattern_of(const char *name)
{
    char *pattern = xstrdup(name), *end = pattern;
    for (const char *c = name; *c; c++) {
        if (!isdigit((unsigned char)*c))
            *end++ = *c;
        else if (!isdigit((unsigned char)c[1]))
            *end++ = '*';
    }
    *end = 0;
    return pattern;
}

static void join_pool(struct census *census, struct counted_thread *thread)
{
    const struct activity *own = &thread->activity;
    AUTO_FREE char *pattern = pattern_of(own->name);
    AUTO_FREE char *key =
        xasprintf("%s\n%s\n%s", thread->process->name, pattern, own->entry ? own->entry : "");
    bool room =
        table_count(&census->pools) < CENSUS_POOLS || table_find(&census->pools, key, strlen(key));
    bool added;
    struct pool *pool =
        table_get(&census->pools, key, room ? strlen(key) : 0, sizeof *pool, &added);
    if (added && room) {
        pool->program = thread->process->name;
        pool->activity.entry = own->entry;
        pool->activity.name = xstrdup(own->name);
    } else if (room && strcmp(pool->activity.name, own->name) != 0) {
        free(pool->activity.name);
        pool->activity.name = xstrdup(pattern);
    }
    pool->threads += pool != thread->pool;
    thread->pool = pool;
}

static struct counted_thread **find_by_tid(struct census *census,
                                           const struct known_process *process, int32_t tid)
{
    uintptr_t key[] = {(uintptr_t)process, (uint32_t)tid};
    return table_get(&census->by_tid, key, sizeof key, sizeof(struct counted_thread *), NULL);
}

static void forget_tid(struct census *census, const struct counted_thread *thread)
{
    struct counted_thread **known = find_by_tid(census, thread->process, thread->activity.tid);
    if (!*known || *known == thread)
        table_remove(&census->by_tid, known);
}

static struct counted_thread *enter(struct census *census, const struct observation *seen)
{
    int32_t tid = seen->sample->thread->tid;
    struct counted_thread **known = find_by_tid(census, seen->process, tid);
    if (!*known || (*known)->present) {
        *known = NEW(struct counted_thread);
        **known = (struct counted_thread){.activity.tid = tid, .process = seen->process};
        census->seen++;
        VECTOR_PUSH(&census->threads, *known);
    }
    (*known)->present = true;
    census->present++;
    return *known;
}

static struct counted_thread *identify(struct census *census, const struct observation *seen)
{
    const struct thread *now = seen->sample->thread;
    struct counted_thread **slot = VECTOR_AT(&census->slots, now->slot);
    bool changed = !*slot || (*slot)->renames != now->renames;
    if (!*slot)
        *slot = enter(census, seen);
    struct counted_thread *thread = *slot;
    const struct site *site = seen->verdict.site;
    if (!thread->activity.entry && site && site->entry) {
        thread->activity.entry = site->entry->function;
        changed = true;
    }
    if (changed) {
        free(thread->activity.name);
        thread->activity.name = xstrdup(now->name);
        thread->renames = now->renames;
        join_pool(census, thread);
    }
    return thread;
}

static void add_to_scope(struct activity *activity, const struct observation *seen)
{
    scope_follow(&activity->scope, seen->scope);
    scope_add_observation(&activity->scope, seen);
}

static void add_to_category(struct activity *activity, const struct observation *seen)
{
    share_add(&activity->categories[seen->verdict.category], &activity->scope, seen->active);
}

void census_add_shot(struct census *census, const struct observed_shot *shot)
{
    for (size_t i = 0; i < shot->count; i++) {
        struct counted_thread *thread = identify(census, shot->observations[i]);
        add_to_scope(&thread->activity, shot->observations[i]);
        add_to_scope(&thread->pool->activity, shot->observations[i]);
    }
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct counted_thread *thread = census->slots.items[seen->sample->thread->slot];
        add_to_category(&thread->activity, seen);
        add_to_category(&thread->pool->activity, seen);
    }
}

static void account_add(struct account *account, const struct usage *usage)
{
    account->wall += (double)usage->wall_ns / SECOND;
    account->cpu += (double)usage->cpu_ns / SECOND;
    account->user += (double)usage->user_ns / SECOND;
    account->system += (double)usage->system_ns / SECOND;
    account->queued += (double)usage->queued_ns / SECOND;
    account->voluntary_switches += usage->voluntary_switches;
    account->involuntary_switches += usage->involuntary_switches;
    account->migrations += usage->migrations;
    account->minor_faults += usage->minor_faults;
    account->major_faults += usage->major_faults;
}

int activity_compare(const void *left, const void *right)
{
    const struct activity *a = *(struct activity *const *)left;
    const struct activity *b = *(struct activity *const *)right;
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
    free(thread->activity.name);
    free(thread);
}

static void prune(struct census *census)
{
    if (census->threads.count - census->present < (size_t)2 * CENSUS_THREADS)
        return;
    VECTOR_SORT(&census->threads, activity_compare);
    size_t kept = 0, absent = 0;
    VECTOR_FOR_EACH (thread, &census->threads) {
        if ((*thread)->present || ++absent <= CENSUS_THREADS) {
            census->threads.items[kept++] = *thread;
        } else {
            forget_tid(census, *thread);
            thread_destroy(*thread);
            census->dropped++;
        }
    }
    census->threads.count = kept;
}

static void leave(struct census *census, struct counted_thread **slot)
{
    (*slot)->present = false;
    census->present--;
    *slot = NULL;
}

void census_accept(struct census *census, const struct event *event)
{
    if (event->type == EVENT_USAGE && event->usage->thread) {
        struct counted_thread *thread = *VECTOR_AT(&census->slots, event->usage->thread->slot);
        if (thread) {
            account_add(&thread->activity.account, event->usage);
            account_add(&thread->pool->activity.account, event->usage);
        }
    } else if (event->type == EVENT_THREAD_END) {
        struct counted_thread **slot = VECTOR_AT(&census->slots, event->thread->slot);
        if (*slot) {
            forget_tid(census, *slot);
            leave(census, slot);
            prune(census);
        }
    } else if (event->type == EVENT_RUN_BEGIN) {
        VECTOR_FOR_EACH (slot, &census->slots)
            if (*slot)
                leave(census, slot);
        prune(census);
    }
}

void census_deinit(struct census *census)
{
    VECTOR_FOR_EACH (thread, &census->threads)
        thread_destroy(*thread);
    TABLE_FOR_EACH (struct pool, pool, &census->pools)
        free(pool->activity.name);
    VECTOR_DEINIT(&census->threads);
    VECTOR_DEINIT(&census->slots);
    table_deinit(&census->by_tid);
    table_deinit(&census->pools);
}
