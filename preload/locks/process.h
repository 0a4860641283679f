/* Joins this process and its threads to the table of base/lock_table.h. */
#pragma once

#include "preload/loader.h"
#include "preload/locks/set.h"

#pragma GCC visibility push(hidden)

struct this_process {
    struct lock_table *table; /* NULL until it is attached */
    const uint32_t *serial;   /* which is 0 in a child of fork, until that uses a lock */
    uint32_t parent_serial;
    int32_t pid;
    bool sandboxed;      /* no system call may be made */
    int glibc;           /* its minor version; 0 for another C library */
    uintptr_t stack_top; /* of the main thread */
};

struct held_lock {
    const void *address; /* NULL while the rest is being filled in */
    struct table_count *count;
    struct table_lock *lock; /* NULL for one of a group */
    struct table_timer timer;
    uint32_t stack, nesting;
    bool reading;
    bool alone; /* no other thread can be changing `count` */
};

/* What the table gave for a lock and a stack, which saves two searches of it. */
struct recent_use {
    uint64_t tag; /* the stack, the kind of lock and whether it reads; 0 while it is being set */
    struct table_lock *lock;
    struct table_count *count;
    uintptr_t checked_under; /* a held lock, plus 1 if read, that needs no check of order; or 0 */
};

#define RECENT_BITS 4 /* few, since a thread's storage comes out of its stack */

struct this_thread {
    uint32_t process_serial; /* of the process that the rest belongs to */
    uint32_t serial;
    int32_t tid;
    uint32_t random;
    uint32_t holding;   /* a bit for each of `held` */
    bool has_untracked; /* it may hold others besides */
    struct held_lock held[LOCKS_HELD];
    struct recent_use recent[1 << RECENT_BITS];
};

extern struct this_process this_process;
extern THREAD_LOCAL struct this_thread this_thread;

bool process_join_slowly(void);

/* Whether locks are counted. If so, both structs above are up to date. Leaves errno alone. */
ALWAYS_INLINE bool process_join(void)
{
    uint32_t serial = LOAD(*this_process.serial);
    return (serial && serial == this_thread.process_serial) || process_join_slowly();
}

static inline void process_note_gap(enum table_gap gap)
{
    if (!(LOAD(this_process.table->gaps) & gap))
        __atomic_or_fetch(&this_process.table->gaps, gap, __ATOMIC_RELAXED);
}

#pragma GCC visibility pop
