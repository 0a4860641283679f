#include "aggregate/views/locks/stuck.h"

#include "base/clock.h"
#include "base/text.h"

#include <string.h>

#define LEAST_SHOTS 3
#define LEAST_WAIT SECOND
#define LEAST_WAIT_OF_WHOLE_RUN (SECOND / 2)
/* The shot in which a process is killed shows its threads on their way out. */
#define GRACE_SHOTS 1
#define MOST_FOUND 10000
#define PLACES_TOLD 4

struct stuck_thread {
    uint64_t last_shot; /* 0 for none */
    uint64_t shots;
    int64_t waited_ns;
    bool long_enough; /* the rest is set once it is */
    int32_t tid, pid;
    int32_t holder; /* a thread or a process, or 0 */
    const char *host, *kind;
    char *thread, *lock; /* their names; the lock's may be NULL */
    struct place place;
};

typedef VECTOR(const struct stuck_thread *) stuck_list;

static void forget(struct stuck_thread *thread)
{
    free(thread->thread);
    free(thread->lock);
    *thread = (struct stuck_thread){0};
}

static void clear(struct table *threads)
{
    TABLE_FOR_EACH (struct stuck_thread, thread, threads)
        forget(thread);
    table_deinit(threads);
}

void stuck_deinit(struct stuck *stuck)
{
    VECTOR_FOR_EACH (thread, &stuck->ongoing)
        forget(thread);
    VECTOR_DEINIT(&stuck->ongoing);
    clear(&stuck->ended);
    clear(&stuck->found);
}

struct thread_key {
    const char *host;
    int32_t pid, tid;
};

/* Moves it there, if it is stuck as of about `shot`. */
static void move(struct stuck_thread *thread, uint64_t shot, struct table *threads)
{
    struct thread_key key = {thread->host, thread->pid, thread->tid};
    if (thread->long_enough && thread->last_shot + GRACE_SHOTS >= shot &&
        table_count(threads) < MOST_FOUND) {
        struct stuck_thread *kept = table_get(threads, &key, sizeof key, sizeof *kept, NULL);
        struct stuck_thread replaced = *kept;
        *kept = *thread;
        *thread = replaced;
    }
    forget(thread);
}

void stuck_event(struct stuck *stuck, const struct event *event)
{
    if (event->type == EVENT_THREAD_END)
        move(VECTOR_AT(&stuck->ongoing, event->thread->slot), stuck->shot, &stuck->ended);
    if (event->type == EVENT_PROCESS_END || event->type == EVENT_RUN_END) {
        TABLE_FOR_EACH (struct stuck_thread, thread, &stuck->ended) {
            if (event->type == EVENT_RUN_END || thread->pid == event->process->pid) {
                move(thread, event->type == EVENT_RUN_END ? UINT64_MAX : stuck->shot,
                     &stuck->found);
                table_remove(&stuck->ended, thread);
            }
        }
    }
    if (event->type == EVENT_RUN_END) {
        VECTOR_FOR_EACH (thread, &stuck->ongoing)
            move(thread, stuck->shot + GRACE_SHOTS, &stuck->found);
        stuck->first_shot = 0;
    }
}

/* Only a word that is the C library's or a variable is sure to be the lock and not the waiter's. */
static char *name_lock(const struct observation *seen)
{
    const struct verdict *verdict = &seen->verdict;
    if (verdict->rule->label)
        return xstrdup(verdict->rule->label);
    if (!verdict->rule->by_lock_call || seen->sample->lock.home->variable)
        return lock_label(&seen->sample->lock);
    return verdict->lock_class && verdict->lock_class->name ? xstrdup(verdict->lock_class->name)
                                                            : NULL;
}

static void note_wait(struct stuck *stuck, struct holders *holders, const struct observation *seen)
{
    const struct sample *sample = seen->sample;
    struct stuck_thread *thread = VECTOR_AT(&stuck->ongoing, sample->thread->slot);
    int64_t waited_ns = holders_waited_ns(holders, sample);
    if (!waited_ns || thread->last_shot + 1 != stuck->shot)
        forget(thread);
    thread->last_shot = stuck->shot;
    thread->waited_ns = waited_ns;
    bool whole_run = ++thread->shots > stuck->shot - stuck->first_shot;
    if (!thread->long_enough && thread->shots >= LEAST_SHOTS &&
        waited_ns >= (whole_run ? LEAST_WAIT_OF_WHOLE_RUN : LEAST_WAIT)) {
        thread->long_enough = true;
        thread->tid = sample->thread->tid;
        thread->pid = sample->thread->process->pid;
        thread->host = seen->process->host;
        thread->kind = seen->verdict.kind;
        thread->thread = xstrdup(sample->thread->name);
        thread->lock = name_lock(seen);
        thread->place = verdict_place(&seen->verdict);
    }
    if (thread->long_enough) {
        struct holder holder = holders_find(holders, sample);
        thread->holder = holder.tid ? holder.tid : holder.pid;
    }
}

/* What an earlier snapshot found is history, once a later one sees the thread. */
static void forget_found(struct stuck *stuck, const struct observation *seen)
{
    const struct thread *thread = seen->sample->thread;
    struct thread_key key = {seen->process->host, thread->process->pid, thread->tid};
    struct stuck_thread *found = table_find(&stuck->found, &key, sizeof key);
    if (found) {
        forget(found);
        table_remove(&stuck->found, found);
    }
}

void stuck_shot(struct stuck *stuck, struct cycles *cycles, const struct observed_shot *shot)
{
    stuck->shot = shot->number;
    if (!stuck->first_shot)
        stuck->first_shot = shot->number;
    for (size_t i = 0; i < shot->shot->count; i++) {
        uint32_t slot = shot->shot->samples[i]->thread->slot;
        const struct observation *seen = shot->by_slot[slot];
        const struct sample *sample = seen->sample;
        if (sample && stuck->first_shot == stuck->shot)
            forget_found(stuck, seen);
        if (sample && seen->verdict.category == CATEGORY_LOCK && sample->lock.home &&
            sample->lock.turns && !cycles_block(cycles, slot))
            note_wait(stuck, &cycles->holders, seen);
        /* A thread that is seen elsewhere, and not on its way out, has had the lock. */
        else if (sample && sample->stack && slot < stuck->ongoing.count &&
                 stuck->ongoing.items[slot].last_shot && sample->lock.home)
            forget(&stuck->ongoing.items[slot]);
    }
}

/* Threads that are stuck at one place, on one lock. */
struct stuck_group {
    const struct stuck_thread *first;
    size_t count;
};

static char *tell_group(const struct stuck_group *group, bool with_pid)
{
    const struct stuck_thread *first = group->first;
    AUTO_FREE char *place = lock_place_text(&first->place);
    AUTO_FREE char *process = with_pid ? xasprintf(", process %d", first->pid) : xstrdup("");
    AUTO_FREE char *others =
        group->count > 1 ? xasprintf(" and %zu more", group->count - 1) : xstrdup("");
    AUTO_FREE char *holder =
        first->holder ? xasprintf("held by %d", first->holder) : xstrdup("whose holder is unknown");
    return xasprintf("Thread %d (%s%s)%s, in %s,\n  wait%s for %s, %s.", first->tid, first->thread,
                     process, others, place, group->count > 1 ? "" : "s",
                     first->lock ? first->lock : "a lock", holder);
}

static char *tell(const stuck_list *threads, const struct analysis *analysis)
{
    struct table groups = {0};
    int64_t least_ns = INT64_MAX;
    VECTOR_FOR_EACH (each, threads) {
        const struct stuck_thread *thread = *each;
        AUTO_FREE char *key =
            xasprintf("%p %u %d %s", (const void *)thread->place.function, thread->place.line,
                      thread->holder, thread->lock ? thread->lock : "");
        struct stuck_group *group = table_get(&groups, key, strlen(key), sizeof *group, NULL);
        group->first = group->count++ ? group->first : thread;
        least_ns = thread->waited_ns < least_ns ? thread->waited_ns : least_ns;
    }
    AUTO_FREE char *lasted = duration_text((double)least_ns / SECOND);
    char *text = xasprintf(
        "%zu %s, without running for the last %s:", threads->count,
        threads->count == 1 ? "thread is stuck on a lock" : "threads are stuck on locks", lasted);
    size_t told = 0;
    TABLE_FOR_EACH (const struct stuck_group, group, &groups) {
        if (told++ == PLACES_TOLD) {
            text_append(&text, "\n", "... and more; -f json has all.");
            break;
        }
        AUTO_FREE char *line = tell_group(group, analysis->processes.count > 1);
        text_append(&text, "\n", line);
    }
    table_deinit(&groups);
    return text;
}

void stuck_finish(const struct stuck *stuck, const struct analysis *analysis,
                  struct view_result *result)
{
    static const struct column columns[] = {
        {.key = "tid"},  {.key = "pid"},  {.key = "name"},   {.key = "host"},   {.key = "lock"},
        {.key = "kind"}, {.key = "site"}, {.key = "holder"}, {.key = "seen_s"},
    };
    stuck_list threads = {0};
    TABLE_FOR_EACH (const struct stuck_thread, thread, &stuck->found)
        VECTOR_PUSH(&threads, thread);
    VECTOR_FOR_EACH (thread, &stuck->ongoing)
        if (thread->long_enough && thread->last_shot == stuck->shot)
            VECTOR_PUSH(&threads, thread);
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "stuck", NULL, columns);
    bool unexplained = false;
    VECTOR_FOR_EACH (each, &threads) {
        const struct stuck_thread *thread = *each;
        unexplained |= !thread->holder;
        VIEW_TABLE_ADD_ROW(
            table, COUNT_CELL(thread->tid), COUNT_CELL(thread->pid), TEXT_CELL(thread->thread),
            TEXT_CELL(thread->host), TEXT_CELL(thread->lock), TEXT_CELL(thread->kind),
            PLACE_CELL(thread->place), thread->holder ? COUNT_CELL(thread->holder) : NO_CELL,
            DURATION_CELL((double)thread->waited_ns / SECOND));
    }
    /* A known holder that is in no deadlock is the cause, and the locks view says what it does. */
    if (threads.count)
        VECTOR_PUSH(&result->findings,
                    (struct finding){tell(&threads, analysis), CATEGORY_LOCK, .alarm = unexplained,
                                     .tentative = unexplained, .stuck = true});
    VECTOR_DEINIT(&threads);
}
