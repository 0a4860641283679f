/* The facts about a lock: where it lives, what its word says, and who owns it. See sample.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum home_kind {
    HOME_HEAP, /* any private memory that is neither of the next two */
    HOME_STACK,
    HOME_STATIC,  /* the data of a program or a library */
    HOME_SHARED,  /* memory that several processes can map */
    HOME_FILE,    /* the lock is a file lock */
    HOME_UNKNOWN, /* a dump gives only its address */
    HOME_GIL,     /* the lock is an interpreter's global one */
};

/* Locks come and go without end, so a run defines only their homes, which last as frames do. */
struct lock_home {
    uint32_t id;
    enum home_kind kind;
    const char *name;   /* the variable; else the module, or the path of the file; or NULL */
    bool variable;      /* `name` is the lock's own */
    const char *object; /* the device and inode of shared memory or a file */
};

/* How a lock's word reads. */
enum lock_form {
    LOCK_OPAQUE, /* it says nothing of being held, as a condition variable's does not */
    LOCK_WORD,   /* 0 is free, and no owner is kept */
    LOCK_MUTEX,  /* 0 is free but for the two top bits; glibc keeps the owner beside it */
    LOCK_RWLOCK, /* glibc's: the count of readers, above three flags */
    LOCK_SPIN,   /* glibc's spinlock, recorded so on every processor: 1 is free, less is held */
    LOCK_FILE,   /* it has no word, and its owner is a process */
};

/* Ids are those of the sampler's PID namespace. An owner that was not verified is left out. */
struct lock_state {
    enum lock_form form;
    uint32_t word;
    int32_t owner, owner_pid; /* a thread and its process, or 0 */
    bool owner_exited;        /* and the lock named it still. `owner` can be 0 even so */
    const char *owner_name;   /* of the process, if not the waiter's; lasts until the run ends */
};

/* The futex, spinlock or file lock that a thread is waiting for or waking. */
struct lock_use {
    const struct lock_home *home; /* NULL if there is none */
    uint64_t address;             /* in the process; 0 for a file */
    uint64_t offset;              /* into shared memory, or the address as linked */
    /* For a thread that is blocked, how often it has been given a CPU; else 0. While this stays
     * the same it has not run. */
    uint64_t turns;
    struct lock_state state; /* when the thread was last read: a reading may be newer */
};

/* In the word of LOCK_RWLOCK. */
#define LOCK_WRITE_PHASE 1
#define LOCK_WRITE_LOCKED 2
#define LOCK_READER_SHIFT 3

static inline bool lock_is_held(const struct lock_state *state)
{
    if (state->form == LOCK_RWLOCK)
        return state->word & LOCK_WRITE_PHASE ? state->word & LOCK_WRITE_LOCKED
                                              : state->word >> LOCK_READER_SHIFT;
    if (state->form == LOCK_SPIN)
        return (int32_t)state->word <= 0;
    return state->form == LOCK_MUTEX ? state->word << 2 : state->word;
}
