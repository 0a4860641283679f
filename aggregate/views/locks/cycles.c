#include "aggregate/views/locks/cycles.h"

#define STILL_SHOTS 3
/* Signals, or --stop all, make a thread run without ending its wait. No torn shot recurs so often.
 */
#define RESTLESS_SHOTS 10
/* The shot in which a process is killed shows its threads on their way out. */
#define GRACE_SHOTS 1
#define MOST_FOUND 1000
#define NO_SLOT UINT32_MAX

struct wait_edge {
    uint64_t shot; /* in which the rest holds */
    const struct observation *waiter;
    uint32_t holder; /* its slot, or NO_SLOT if it has exited */
    int32_t holder_tid;
    uint32_t walk;               /* that came here first, counting from 1 */
    struct deadlock *blocked_by; /* that it is in, or waits for */
    uint64_t still_shots;        /* in a row with this edge, and without running */
};

static void deadlock_deinit(struct deadlock *deadlock)
{
    VECTOR_FOR_EACH (step, &deadlock->steps) {
        free(step->thread);
        free(step->lock);
    }
    VECTOR_DEINIT(&deadlock->steps);
}

static void clear(struct table *deadlocks)
{
    TABLE_FOR_EACH (struct deadlock, deadlock, deadlocks)
        deadlock_deinit(deadlock);
    table_deinit(deadlocks);
}

void cycles_deinit(struct cycles *cycles)
{
    holders_deinit(&cycles->holders);
    clear(&cycles->ongoing);
    clear(&cycles->found);
    VECTOR_DEINIT(&cycles->edges);
    VECTOR_DEINIT(&cycles->waiting);
}

/* A thread is in one deadlock at most, so its first names it, in however many runs it was seen. */
static void keep(struct cycles *cycles, struct deadlock *deadlock)
{
    uint64_t key[] = {(uintptr_t)deadlock->host, (uint32_t)deadlock->steps.items->pid,
                      (uint32_t)deadlock->steps.items->tid, (uint32_t)deadlock->rank};
    if ((deadlock->confirmed || deadlock->suspected) && table_count(&cycles->found) < MOST_FOUND) {
        struct deadlock *kept = table_get(&cycles->found, key, sizeof key, sizeof *kept, NULL);
        if (!kept->confirmed) {
            struct deadlock replaced = *kept;
            *kept = *deadlock;
            *deadlock = replaced;
        }
    }
    deadlock_deinit(deadlock);
    table_remove(&cycles->ongoing, deadlock);
}

static bool involves(const struct deadlock *deadlock, const struct process *process)
{
    VECTOR_FOR_EACH (step, &deadlock->steps)
        if (step->pid == process->pid)
            return true;
    return false;
}

void cycles_event(struct cycles *cycles, const struct event *event)
{
    holders_event(&cycles->holders, event);
    if (event->type != EVENT_RUN_END && event->type != EVENT_PROCESS_END)
        return;
    TABLE_FOR_EACH (struct deadlock, deadlock, &cycles->ongoing)
        if (event->type == EVENT_RUN_END ? deadlock->last_shot == cycles->shot
                                         : involves(deadlock, event->process))
            keep(cycles, deadlock);
    if (event->type == EVENT_RUN_END) {
        clear(&cycles->ongoing);
        VECTOR_DEINIT(&cycles->edges);
        cycles->first_shot = 0;
    }
}

static bool waits_for_ever(const struct sample *sample)
{
    return sample->state == STATE_SLEEPING && sample->lock.home &&
           sample->lock.state.form != LOCK_OPAQUE && sample->timeout_ns == TIMEOUT_NONE &&
           sample_awaits_lock(sample);
}

static void add_edge(struct cycles *cycles, const struct observation *waiter)
{
    const struct sample *sample = waiter->sample;
    struct holder holder = holders_find(&cycles->holders, sample);
    if (holder.torn || (holder.status != HOLDER_THREAD && holder.status != HOLDER_EXITED))
        return;
    /* Whoever else has the same file open can release a file lock. */
    if (holder.seen == waiter && sample->lock.state.form == LOCK_FILE)
        return;
    struct wait_edge *edge = VECTOR_AT(&cycles->edges, sample->thread->slot);
    bool still = edge->shot + 1 == cycles->shot && edge->holder_tid == holder.tid &&
                 holders_waited_ns(&cycles->holders, sample) > 0;
    *edge = (struct wait_edge){
        .shot = cycles->shot,
        .waiter = waiter,
        .holder = holder.seen ? holder.seen->sample->thread->slot : NO_SLOT,
        .holder_tid = holder.tid,
        .still_shots = still ? edge->still_shots + 1 : 1,
    };
    VECTOR_PUSH(&cycles->waiting, sample->thread->slot);
}

/* NULL if the holder is not waiting. */
static struct wait_edge *next_edge(struct cycles *cycles, const struct wait_edge *edge)
{
    struct wait_edge *next =
        edge->holder < cycles->edges.count ? &cycles->edges.items[edge->holder] : NULL;
    return next && next->shot == cycles->shot ? next : NULL;
}

/* Goes once round the cycle that `first` is in. */
static struct wait_edge *next_member(struct cycles *cycles, const struct wait_edge *first,
                                     const struct wait_edge *edge)
{
    struct wait_edge *next = next_edge(cycles, edge);
    return next == first ? NULL : next;
}

static int32_t tid_of(const struct wait_edge *edge)
{
    return edge->waiter->sample->thread->tid;
}

static void describe(struct cycles *cycles, struct wait_edge *first, struct deadlock *deadlock)
{
    deadlock->abandoned = first->holder == NO_SLOT;
    deadlock->exited_tid = deadlock->abandoned ? first->holder_tid : 0;
    deadlock->host = first->waiter->process->host;
    deadlock->rank = first->waiter->process->rank;
    for (struct wait_edge *edge = first; edge; edge = next_member(cycles, first, edge)) {
        const struct observation *seen = edge->waiter;
        VECTOR_PUSH(&deadlock->steps,
                    (struct deadlock_step){tid_of(edge), seen->sample->thread->process->pid,
                                           xstrdup(seen->sample->thread->name),
                                           lock_label(&seen->sample->lock),
                                           verdict_place(&seen->verdict)});
    }
}

static struct deadlock *note(struct cycles *cycles, const struct observed_shot *shot,
                             struct wait_edge *member)
{
    struct wait_edge *first = member;
    for (struct wait_edge *edge = member; edge; edge = next_member(cycles, member, edge))
        first = tid_of(edge) < tid_of(first) ? edge : first;
    VECTOR(uint64_t) key = {0};
    bool still = true, held_together = shot->run->stop == STOP_ALL;
    for (struct wait_edge *edge = first; edge; edge = next_member(cycles, first, edge)) {
        VECTOR_PUSH(&key, edge->waiter->thread_serial);
        VECTOR_PUSH(&key, edge->waiter->sample->lock.address);
        VECTOR_PUSH(&key, (uint32_t)edge->holder_tid);
        still &= edge->still_shots >= STILL_SHOTS;
        held_together &= !!(edge->waiter->sample->flags & SAMPLE_INTERRUPTED);
    }
    struct deadlock *deadlock = table_get(&cycles->ongoing, key.items,
                                          key.count * sizeof *key.items, sizeof *deadlock, NULL);
    VECTOR_DEINIT(&key);
    if (!deadlock->steps.count)
        describe(cycles, first, deadlock);
    if (!deadlock->first_shot ||
        (!deadlock->confirmed && deadlock->last_shot + 1 != cycles->shot)) {
        deadlock->first_shot = cycles->shot;
        deadlock->first_ns = shot->shot->time_ns;
    }
    deadlock->last_shot = cycles->shot;
    deadlock->last_ns = shot->shot->time_ns;
    deadlock->behind = 0;
    uint64_t needed = shot->run->dumped ? 1 : held_together ? STILL_SHOTS : RESTLESS_SHOTS;
    deadlock->confirmed |= still || cycles->shot - deadlock->first_shot + 1 >= needed;
    deadlock->suspected = !deadlock->confirmed && deadlock->first_shot == cycles->first_shot;
    for (struct wait_edge *edge = first; edge; edge = next_member(cycles, first, edge))
        edge->blocked_by = deadlock;
    return deadlock;
}

/* All that wait for one abandoned lock are one deadlock, told of the one with the lowest id. */
static struct wait_edge *first_abandoned(struct cycles *cycles, struct wait_edge *edge)
{
    uint64_t key[] = {(uintptr_t)edge->waiter->process, edge->waiter->sample->lock.address};
    struct wait_edge **first = table_get(&cycles->abandoned, key, sizeof key, sizeof edge, NULL);
    if (!*first || tid_of(edge) < tid_of(*first))
        *first = edge;
    return *first;
}

/* Each thread waits for one other, so a walk ends in a cycle, an earlier walk, or a dead end. */
static void walk_from(struct cycles *cycles, const struct observed_shot *shot,
                      struct wait_edge *start, uint32_t walk)
{
    struct wait_edge *last = NULL, *edge = start;
    for (; edge && !edge->walk; edge = next_edge(cycles, edge)) {
        edge->walk = walk;
        last = edge;
    }
    struct deadlock *blocked_by = edge ? edge->blocked_by : NULL;
    if (edge && edge->walk == walk) {
        blocked_by = note(cycles, shot, edge);
    } else if (last && last->holder == NO_SLOT) {
        struct wait_edge *first = first_abandoned(cycles, last);
        blocked_by = first->blocked_by ? first->blocked_by : note(cycles, shot, first);
    }
    for (edge = start; blocked_by && edge && !edge->blocked_by; edge = next_edge(cycles, edge)) {
        edge->blocked_by = blocked_by;
        blocked_by->behind++;
    }
}

void cycles_shot(struct cycles *cycles, const struct observed_shot *shot)
{
    holders_shot(&cycles->holders, shot);
    cycles->shot = shot->number;
    if (!cycles->first_shot)
        cycles->first_shot = shot->number;
    cycles->waiting.count = 0;
    for (size_t i = 0; i < shot->shot->count; i++)
        if (waits_for_ever(shot->shot->samples[i]))
            add_edge(cycles, shot->by_slot[shot->shot->samples[i]->thread->slot]);
    VECTOR_FOR_EACH (slot, &cycles->waiting)
        if (cycles->edges.items[*slot].holder == NO_SLOT)
            first_abandoned(cycles, &cycles->edges.items[*slot]);
    for (uint32_t i = 0; i < cycles->waiting.count; i++)
        walk_from(cycles, shot, &cycles->edges.items[cycles->waiting.items[i]], i + 1);
    table_deinit(&cycles->abandoned);
    TABLE_FOR_EACH (struct deadlock, deadlock, &cycles->ongoing) {
        if (deadlock->last_shot + GRACE_SHOTS < cycles->shot) {
            deadlock_deinit(deadlock);
            table_remove(&cycles->ongoing, deadlock);
        }
    }
}

bool cycles_block(const struct cycles *cycles, uint32_t slot)
{
    const struct wait_edge *edge = slot < cycles->edges.count ? &cycles->edges.items[slot] : NULL;
    return edge && edge->shot == cycles->shot && edge->blocked_by;
}

void cycles_list(const struct cycles *cycles, deadlock_list *list)
{
    TABLE_FOR_EACH (struct deadlock, deadlock, &cycles->found)
        VECTOR_PUSH(list, deadlock);
    TABLE_FOR_EACH (struct deadlock, deadlock, &cycles->ongoing)
        if (deadlock->confirmed && deadlock->last_shot == cycles->shot)
            VECTOR_PUSH(list, deadlock);
}
