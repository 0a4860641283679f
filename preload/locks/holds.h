/*
 * Counts what a thread does to a lock, around the real calls, and leaves errno alone. Most figures
 * of a lock that one thread holds are changed under that very lock, and so need no atomic
 * instruction. The usual case is inline, since calls would cost more than the counting.
 */
#pragma once

#include "preload/locks/misuse.h"
#include "preload/locks/stacks.h"
#include "preload/locks/timer.h"

#pragma GCC visibility push(hidden)

#define ALL_TIMED 1024    /* the first holds of each stack on each lock */
#define SLOW_HOLD_NS 1024 /* with a mean above this, timing them all costs little */
#define SAMPLING_BITS 5

_Static_assert(LOCKS_HELD < 32, "a bit for each, and one that is never set");

/* `alone`: no other thread can be changing it. stackshot may be reading, so it is stored whole. */
#define RAISE(alone, place, value)                                                                \
    (__builtin_expect(alone, 1) ? __atomic_store_n(&(place), (place) + (value), __ATOMIC_RELAXED) \
                                : (void)ADD(place, value))

enum access_flag {
    ACCESS_READING = 1 << 0,
    ACCESS_MAY_FAIL = 1 << 1,   /* it tries or has a deadline, so it cannot deadlock */
    ACCESS_AFTER_WAIT = 1 << 2, /* a condition variable takes the mutex back */
};

/* One call that takes a lock. */
struct access {
    const void *address;
    uint32_t stack;
    unsigned flags;          /* enum access_flag */
    struct table_lock *lock; /* NULL for one of a group */
    struct table_users *users;
    struct table_count *count;
    bool alone; /* whoever holds the lock alone has `count` to itself */
};

/* Each adds the time since `since_ns` as a wait: any; one that got its lock; one that gave up. */
void figures_add_wait(struct lock_figures *figures, int64_t since_ns);
void figures_add_contention(struct lock_figures *figures, int64_t since_ns);
void figures_add_timeout(struct lock_figures *figures, int64_t since_ns);

/* For a lock that is unlocked by a thread which was not seen to take it. */
void holds_release_stray(const void *address, enum counted_kind kind, struct caller caller);

/* The rare parts of what follows. */
void access_look_up(struct access *access, enum counted_kind kind, struct recent_use *recent,
                    uint64_t tag);
void access_check_order(const struct access *access, struct recent_use *recent);
struct held_lock *holds_make_room(void);
void holds_add_lap(struct table_count *count, bool alone, struct lap lap);

ALWAYS_INLINE void drop(struct held_lock *held, uint32_t bit)
{
    STORE(held->address, NULL);
    STORE(this_thread.holding, this_thread.holding & ~bit);
}

/* Counting up, unlike taking the lowest bit, lets the processor guess the entry. */
ALWAYS_INLINE struct held_lock *holds_find(const void *address, uint32_t *bit)
{
    struct held_lock *held = this_thread.held;
    uint32_t holding = this_thread.holding;
    for (*bit = 1; *bit <= holding; *bit <<= 1, held++) {
        if (held->address != address)
            continue;
        if (__builtin_expect(still_holds(held), 1))
            return held;
        drop(held, *bit);
    }
    return NULL;
}

/* A free entry, which is the caller's to fill; or NULL. */
ALWAYS_INLINE struct held_lock *take_entry(void)
{
    struct held_lock *held = this_thread.held;
    uint32_t holding = this_thread.holding, bit = 1;
    for (; holding & bit; bit <<= 1)
        held++;
    if (RARELY(bit >> LOCKS_HELD))
        return holds_make_room();
    this_thread.holding = holding | bit;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return held;
}

/* The rare paths get copies, so that the result can stay in registers. */
ALWAYS_INLINE struct access access_begin(const void *address, enum counted_kind kind,
                                         uint32_t stack, unsigned flags)
{
    struct this_thread *self = &this_thread;
    uint64_t tag = (((uint64_t)stack + 1) * COUNTED_KINDS + kind) << 1 | (flags & ACCESS_READING);
    uint64_t hash = ((uintptr_t)address + tag) * UINT64_C(0x9e3779b97f4a7c15);
    struct recent_use *recent = &self->recent[hash >> (64 - RECENT_BITS)];
    struct table_lock *lock = LOAD(recent->lock);
    struct table_count *count = LOAD(recent->count);
    struct access access;
    if (RARELY(LOAD(recent->tag) != tag || LOAD(recent->lock) != lock ||
               lock->address != (uintptr_t)address || LOAD(lock->flags) & TABLE_LOCK_DESTROYED)) {
        struct access found = {address, stack, .flags = flags};
        access_look_up(&found, kind, recent, tag);
        access = (struct access){address,     stack,       flags,      found.lock,
                                 found.users, found.count, found.alone};
    } else {
        access = (struct access){address, stack, flags, lock, &lock->users, count, true};
    }
    if (self->holding && !(flags & ACCESS_MAY_FAIL) &&
        RARELY(self->holding != 1 ||
               recent->checked_under != (uintptr_t)self->held->lock + self->held->reading))
        access_check_order(&(struct access){address, stack, flags, .lock = access.lock}, recent);
    return access;
}

ALWAYS_INLINE uint32_t choose_weight(const struct lock_figures *figures, uint64_t holds)
{
    if (RARELY(holds <= ALL_TIMED || (uint64_t)LOAD(figures->hold_ns) / SLOW_HOLD_NS > holds))
        return 1;
    this_thread.random = this_thread.random * 1664525 + 1013904223;
    return RARELY(!(this_thread.random >> (32 - SAMPLING_BITS))) ? 1 << SAMPLING_BITS : 0;
}

ALWAYS_INLINE void take_ownership(const struct access *access)
{
    struct table_users *users = access->users;
    uint32_t self = this_thread.serial, last = users->last_owner;
    struct table_lock *lock = access->lock;
    if (RARELY(last != self)) {
        RAISE(access->alone, access->count->figures.owner_changes, last != 0);
        users->last_owner = self;
        if (lock)
            lock->owner_tid = this_thread.tid;
    }
    if (RARELY(!lock))
        return;
    lock->owner_stack = access->stack;
    STORE(users->owner, self);
}

ALWAYS_INLINE void access_succeed(const struct access *access)
{
    struct lock_figures *figures = &access->count->figures;
    bool reading = access->flags & ACCESS_READING, alone = !reading && access->alone;
    uint64_t *holds =
        access->flags & ACCESS_AFTER_WAIT ? &figures->reacquisitions : &figures->acquisitions;
    uint32_t bit, weight = choose_weight(figures, LOAD(*holds));
    RAISE(alone, *holds, 1);
    struct held_lock *held = holds_find(access->address, &bit);
    if (RARELY(held)) {
        ADD(figures->nested, 1);
        held->nesting++;
        return;
    }
    if (!reading)
        take_ownership(access);
    if (RARELY(!(held = take_entry())))
        return;
    struct table_lock *lock = held->lock = access->lock;
    held->count = access->count;
    held->stack = access->stack;
    held->nesting = 0;
    held->reading = reading;
    held->alone = alone;
    timer_start(&held->timer, weight);
    if (reading && lock && __atomic_add_fetch(&lock->users.count, 1, __ATOMIC_ACQ_REL) == 1)
        timer_copy(&lock->readers, &held->timer);
    STORE(held->address, access->address);
}

/* The timer is copied first: once the count is 0, the next reader sets it anew. */
ALWAYS_INLINE void leave_readers(const struct held_lock *held, struct lap own)
{
    struct table_lock *lock = held->lock;
    uint64_t readers = LOAD(lock->users.count);
    struct table_timer timer;
    do
        timer_copy(&timer, &lock->readers);
    while (readers && !EXCHANGE_IF(lock->users.count, readers, readers - 1));
    if (readers != 1)
        return;
    bool is_own = timer.coarse_ns == held->timer.coarse_ns && timer.weight == held->timer.weight &&
                  (!timer.weight || timer.start_ns == held->timer.start_ns);
    struct lap lap = is_own ? own : timer_stop(&timer);
    if (RARELY(lap.coarse_ns)) {
        ADD(held->count->figures.busy_ns, lap.weighted_ns);
        ADD(held->count->coarse_busy_ns, lap.coarse_ns);
    }
}

/* Call before the real unlock, after which the lock may be gone. False if it is not this thread's.
 */
ALWAYS_INLINE bool holds_release(const void *address, enum counted_kind kind)
{
    uint32_t bit;
    struct held_lock *held = holds_find(address, &bit);
    if (RARELY(!held))
        return false;
    if (RARELY(held->nesting)) {
        held->nesting--;
        return true;
    }
    struct lap lap = timer_stop(&held->timer);
    if (RARELY(lap.coarse_ns || lap.weight))
        holds_add_lap(held->count, held->alone, lap);
    if (held->lock && kind == COUNTED_RWLOCK && held->reading)
        leave_readers(held, lap);
    else if (held->lock)
        STORE(held->lock->users.owner, 0);
    drop(held, bit);
    return true;
}

#pragma GCC visibility pop
