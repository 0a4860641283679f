#include "aggregate/views/locks/holders.h"

#include "base/clock.h"

#include <linux/futex.h>
#include <string.h>

#define MOST_READINGS 1000000 /* far more than a sampler watches */
/* A file lock's holder is read up to 100 ms after the shot, so it must have held it for longer. */
#define FILE_HOLDER_LAG (250 * MILLISECOND)

struct waiter {
    const struct lock_home *home;
    uint64_t address, turns;
    int64_t since_ns, owner_since_ns;
    int32_t owner, owner_pid;
    bool stale;  /* its lock was read with an earlier sample, which this one repeats */
    bool listed; /* in `slots` */
};

void holders_deinit(struct holders *holders)
{
    table_deinit(&holders->readings);
    table_deinit(&holders->slots);
    VECTOR_DEINIT(&holders->waiters);
    VECTOR_DEINIT(&holders->thread_counts);
}

static void take_reading(struct holders *holders, const struct reading *reading)
{
    uint64_t key[] = {reading->process->slot, reading->address};
    struct reading *kept = table_get(&holders->readings, key, sizeof key, sizeof *kept, NULL);
    *kept = *reading;
    if (reading->lock.form == LOCK_OPAQUE || table_count(&holders->readings) > MOST_READINGS)
        table_remove(&holders->readings, kept);
}

static void end_thread(struct holders *holders, const struct thread *thread)
{
    *VECTOR_AT(&holders->waiters, thread->slot) = (struct waiter){0};
    uint32_t *slot = table_find(&holders->slots, &thread->tid, sizeof thread->tid);
    if (slot && *slot == thread->slot)
        table_remove(&holders->slots, slot);
}

void holders_event(struct holders *holders, const struct event *event)
{
    if (event->type == EVENT_RUN_BEGIN) {
        holders_deinit(holders);
    } else if (event->type == EVENT_READING) {
        take_reading(holders, event->reading);
    } else if (event->type == EVENT_THREAD_END) {
        end_thread(holders, event->thread);
    } else if (event->type == EVENT_PROCESS_END) {
        TABLE_FOR_EACH (struct reading, reading, &holders->readings)
            if (reading->process == event->process)
                table_remove(&holders->readings, reading);
    }
}

void holders_shot(struct holders *holders, const struct observed_shot *shot)
{
    holders->shot = shot;
    holders->indexed = false;
    for (size_t i = 0; i < shot->shot->count; i++) {
        const struct sample *sample = shot->shot->samples[i];
        const struct lock_use *use = &sample->lock;
        struct waiter *waiter = VECTOR_AT(&holders->waiters, sample->thread->slot);
        bool alike = use->turns == waiter->turns && use->home == waiter->home &&
                     use->address == waiter->address;
        bool same = alike && use->turns;
        waiter->stale = alike && use->state.owner == waiter->owner;
        waiter->owner = use->state.owner;
        if (!same)
            waiter->since_ns = shot->shot->time_ns;
        if (!same || waiter->owner_pid != use->state.owner_pid)
            waiter->owner_since_ns = shot->shot->time_ns;
        waiter->home = use->home;
        waiter->address = use->address;
        waiter->turns = use->turns;
        waiter->owner_pid = use->state.owner_pid;
    }
}

bool sample_awaits_lock(const struct sample *sample)
{
    if (!sample->syscall || strcmp(sample->syscall, "futex") != 0)
        return true;
    int operation = (int)sample->arguments[1] & FUTEX_CMD_MASK;
    return operation != FUTEX_WAKE && operation != FUTEX_WAKE_BITSET &&
           operation != FUTEX_WAKE_OP && operation != FUTEX_UNLOCK_PI &&
           operation != FUTEX_REQUEUE && operation != FUTEX_CMP_REQUEUE &&
           operation != FUTEX_CMP_REQUEUE_PI;
}

static void index_threads(struct holders *holders)
{
    const struct shot *shot = holders->shot->shot;
    for (size_t i = 0; i < holders->thread_counts.count; i++)
        holders->thread_counts.items[i] = 0;
    for (size_t i = 0; i < shot->count; i++) {
        const struct thread *thread = shot->samples[i]->thread;
        struct waiter *waiter = &holders->waiters.items[thread->slot];
        ++*VECTOR_AT(&holders->thread_counts, thread->process->slot);
        if (!waiter->listed)
            *(uint32_t *)table_get(&holders->slots, &thread->tid, sizeof thread->tid,
                                   sizeof thread->slot, NULL) = thread->slot;
        waiter->listed = true;
    }
    holders->indexed = true;
}

static const struct observation *find_thread(struct holders *holders, int32_t tid, int32_t pid)
{
    if (!holders->indexed)
        index_threads(holders);
    const uint32_t *slot = table_find(&holders->slots, &tid, sizeof tid);
    const struct observation *seen = slot ? holders->shot->by_slot[*slot] : NULL;
    return seen && seen->sample && seen->sample->thread->process->pid == pid ? seen : NULL;
}

static struct holder find_file_holder(struct holders *holders, const struct sample *waiter)
{
    const struct lock_state *state = &waiter->lock.state;
    if (!state->owner_pid)
        return (struct holder){.status = HOLDER_UNKNOWN};
    struct holder holder = {HOLDER_PROCESS, .pid = state->owner_pid, .name = state->owner_name};
    const struct observation *leader = find_thread(holders, holder.pid, holder.pid);
    int64_t held_ns =
        holders->shot->shot->time_ns - holders->waiters.items[waiter->thread->slot].owner_since_ns;
    if (leader && holders->thread_counts.items[leader->sample->thread->process->slot] == 1 &&
        held_ns >= FILE_HOLDER_LAG)
        return (struct holder){HOLDER_THREAD, holder.pid, holder.pid, holder.name, .seen = leader};
    return holder;
}

static bool is_stale(const struct holders *holders, const struct sample *waiter)
{
    return holders->waiters.items[waiter->thread->slot].stale;
}

/* What was read with the sample grows old while its thread sleeps. */
static const struct lock_state *current_state(const struct holders *holders,
                                              const struct sample *waiter)
{
    const struct lock_state *own = &waiter->lock.state;
    uint64_t key[] = {waiter->thread->process->slot, waiter->lock.address};
    const struct reading *reading = table_find(&holders->readings, key, sizeof key);
    if (reading && (own->form == reading->lock.form || waiter->state == STATE_RUNNING) &&
        own->form != LOCK_WORD)
        return &reading->lock;
    return is_stale(holders, waiter) || own->form == LOCK_OPAQUE ? NULL : own;
}

struct holder holders_find(struct holders *holders, const struct sample *waiter)
{
    if (waiter->lock.state.form == LOCK_FILE)
        return find_file_holder(holders, waiter);
    const struct lock_state *state = waiter->lock.home ? current_state(holders, waiter) : NULL;
    if (!state)
        return (struct holder){.status = HOLDER_UNKNOWN};
    if (!lock_is_held(state))
        return (struct holder){.status = HOLDER_NOBODY};
    if (state->form == LOCK_RWLOCK && !(state->word & LOCK_WRITE_PHASE))
        return (struct holder){.status = HOLDER_READERS};
    struct holder holder = {HOLDER_THREAD, state->owner, state->owner_pid, state->owner_name,
                            .seen = find_thread(holders, state->owner, state->owner_pid)};
    holder.torn = !is_stale(holders, waiter) && state->owner != waiter->lock.state.owner;
    if (holder.torn && holder.tid == waiter->thread->tid)
        holder.status = HOLDER_UNKNOWN;
    else if (!holder.seen)
        holder.status = state->owner_exited ? HOLDER_EXITED
                        : state->owner_name ? HOLDER_PROCESS
                                            : HOLDER_UNKNOWN;
    return holder.status == HOLDER_UNKNOWN ? (struct holder){.status = HOLDER_UNKNOWN} : holder;
}

int64_t holders_waited_ns(const struct holders *holders, const struct sample *waiter)
{
    return holders->shot->shot->time_ns - holders->waiters.items[waiter->thread->slot].since_ns;
}
