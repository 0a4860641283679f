#include "aggregate/ranks/stall.h"

#include "aggregate/analysis/window.h"

/* How each run ended for one rank. */
struct stall_history {
    VECTOR(struct stall) earlier;
    struct stall current;
    uint64_t run;        /* of `current`, or 0 */
    bool usage_is_stale; /* the kernel's next counters reach back before `current` */
};

void stalls_deinit(struct stalls *stalls)
{
    VECTOR_FOR_EACH (history, &stalls->histories)
        VECTOR_DEINIT(&history->earlier);
    VECTOR_DEINIT(&stalls->histories);
    VECTOR_DEINIT(&stalls->ids);
}

static int latest_first(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    return (a->last_ns < b->last_ns) - (a->last_ns > b->last_ns);
}

static bool is_same_wait(const struct stall *stall, uint64_t places, uint32_t callers)
{
    return stall->shots && stall->places == places &&
           (!stall->callers || !callers || stall->callers == callers);
}

/* Returns how many of the sorted `stalls` it took to find where the latest began. */
static size_t join(const struct stall *stalls, size_t count, struct stall *joined)
{
    *joined = stalls[0];
    size_t used = 1;
    while (used < count && !joined->moved) {
        const struct stall *older = &stalls[used++];
        joined->moved = !older->shots || !is_same_wait(joined, older->places, older->callers);
        if (joined->moved)
            break;
        joined->since_ns = older->since_ns < joined->since_ns ? older->since_ns : joined->since_ns;
        joined->callers = joined->callers ? joined->callers : older->callers;
        joined->sampled_s += older->sampled_s;
        joined->shots += older->shots;
        joined->doubts += older->doubts;
        joined->wakes += older->wakes;
        joined->moved = older->moved;
    }
    return used;
}

/* What lies before the latest progress can never matter again. */
static void file_current(struct stall_history *history)
{
    VECTOR_PUSH(&history->earlier, history->current);
    if (history->earlier.count < history->earlier.capacity)
        return;
    struct stall joined;
    VECTOR_SORT(&history->earlier, latest_first);
    size_t used = join(history->earlier.items, history->earlier.count, &joined);
    while (history->earlier.count > used)
        stack_release(history->earlier.items[--history->earlier.count].stack);
}

static const char *doing_of(const struct rank_sample *rank_sample)
{
    const struct observation *lead = rank_sample->lead;
    if (lead->sample->state == STATE_STOPPED)
        return "stopped";
    if (lead->sample->state == STATE_DISK)
        return "in an uninterruptible wait";
    if (rank_sample->routine && !rank_sample->on_gpu)
        return NULL;
    if (lead->verdict.category == CATEGORY_LOCK)
        return "waiting for a lock";
    return lead->verdict.category == CATEGORY_SPIN ? "spinning" : "asleep";
}

/* A thread that polls may be caught where its stack cannot be walked, and look like user code. */
static bool is_telling(const struct rank_sample *rank_sample)
{
    const struct observation *lead = rank_sample->lead;
    bool named = rank_sample->routine && rank_sample->routine != mpi_unknown_routine;
    return lead->sample->state != STATE_RUNNING ||
           (lead->stack && (lead->stack->end == STACK_ROOT || named));
}

static void observe(struct stall_history *history, const struct rank_sample *rank_sample,
                    int64_t now_ns)
{
    struct stall *stall = &history->current;
    stack_release(stall->stack);
    if (!rank_sample->routine && observation_works(rank_sample->lead)) {
        *stall = (struct stall){.moved = true};
        return;
    }
    if (!is_same_wait(stall, rank_sample->places, rank_sample->callers)) {
        history->usage_is_stale = stall->moved || stall->shots;
        *stall = (struct stall){.since_ns = now_ns,
                                .places = rank_sample->places,
                                .moved = history->usage_is_stale,
                                .place = observation_place(rank_sample->lead)};
    }
    stall->callers = rank_sample->callers ? rank_sample->callers : stall->callers;
    stall->shots++;
    stall->doubts += rank_sample->working;
    stall->sampled_s += rank_sample->lead->scope->weight;
    stall->doing = doing_of(rank_sample);
    stall->stack = rank_sample->lead->stack;
    stack_hold(stall->stack);
}

void stalls_add(struct stalls *stalls, const struct rank_sample *rank_sample,
                const struct observed_shot *shot)
{
    const struct observation *lead = rank_sample->lead;
    struct stall_history *history = VECTOR_AT(&stalls->histories, lead->process->id);
    *VECTOR_AT(&stalls->ids, lead->sample->thread->process->slot) = lead->process->id + 1;
    if (history->run != stalls->run) {
        if (history->run)
            file_current(history);
        *history = (struct stall_history){history->earlier, .run = stalls->run};
    }
    int64_t now_ns = window_add(shot->run->start_unix_ns, shot->shot->time_ns);
    /* An imputed sample may be from before a hang began, or from before it ended. */
    if (lead->sample->flags & SAMPLE_STATE_UNSEEN && !(lead->sample->flags & SAMPLE_MODE_UNKNOWN))
        return;
    if (is_telling(rank_sample))
        observe(history, rank_sample, now_ns);
    else
        history->current.doubts++;
    history->current.last_ns = now_ns;
}

static struct stall_history *history_in_slot(struct stalls *stalls, const struct process *process)
{
    uint32_t id = *VECTOR_AT(&stalls->ids, process->slot);
    return id ? &stalls->histories.items[id - 1] : NULL;
}

void stalls_accept(struct stalls *stalls, const struct event *event)
{
    if (event->type == EVENT_RUN_BEGIN) {
        stalls->run++;
        VECTOR_DEINIT(&stalls->ids);
    } else if (event->type == EVENT_PROCESS_END) {
        struct stall_history *history = history_in_slot(stalls, event->process);
        if (history)
            history->current.ended = true;
        stalls->ids.items[event->process->slot] = 0;
    } else if (event->type == EVENT_USAGE) {
        const struct usage *usage = event->usage;
        struct stall_history *history = history_in_slot(stalls, usage->process);
        if (!history || !usage->thread || usage->thread->tid != usage->process->pid)
            return;
        history->current.wakes += history->usage_is_stale ? 0 : usage->voluntary_switches;
        history->usage_is_stale = false;
    }
}

struct stall stalls_latest(struct stalls *stalls, const struct known_process *process)
{
    const struct stall_history *history = VECTOR_AT(&stalls->histories, process->id);
    VECTOR(struct stall) all = {0};
    VECTOR_PUSH(&all, history->current);
    VECTOR_FOR_EACH (stall, &history->earlier)
        VECTOR_PUSH(&all, *stall);
    VECTOR_SORT(&all, latest_first);
    struct stall joined;
    join(all.items, all.count, &joined);
    VECTOR_DEINIT(&all);
    return joined;
}
