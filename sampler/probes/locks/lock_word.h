/* Tells from a futex call and the bytes at its address what lock it is, and whom that names. */
#pragma once

#include "sampler/arch/arch.h"
#include "sampler/probes/locks/watch.h"

enum lock_layout {
    LAYOUT_USUAL,
    LAYOUT_OLD_GLIBC, /* of an rwlock, before 2.25 */
    LAYOUT_MUSL,      /* of a mutex */
};

/* A lock as memory had it. Its owner is yet to be verified. */
struct lock_word {
    uint64_t address; /* of the lock, in which the futex may lie further on */
    enum lock_form form;
    uint32_t word;
    int32_t claimant; /* a thread id of the target's PID namespace, or 0 */
    bool shareable;   /* it was made for use by several processes, or is robust */
    enum lock_layout layout;
};

/* Reads no memory unless the call is a wait with a value that a lock's would have. */
struct lock_word lock_word_of_call(const struct target_reader *target,
                                   const struct system_call *call);

/* What to watch for such a lock. The tag is its form and its layout. */
struct watched_range lock_word_range(uint64_t address, enum lock_form form);
struct watched_range lock_word_range_of(const struct lock_word *lock);
/* LOCK_OPAQUE if the bytes are no such lock any more. */
struct lock_word lock_word_decode(struct watched_range range, const uint8_t *bytes);
/* The same, from the target's memory as it is now. */
struct lock_word lock_word_read(const struct target_reader *target, struct watched_range range);

/* Where the glibc rwlock begins that has a futex at this address. */
uint64_t lock_word_rwlock_start(uint64_t futex);
