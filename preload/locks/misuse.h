/* Notes two locks that are taken in both orders, and unlocks by a thread that does not hold them.
 */
#pragma once

#include "preload/locks/registry.h"

#pragma GCC visibility push(hidden)

/* Call before a thread that holds other locks waits for this one, since it may never get it. */
void misuse_check_order(uint32_t lock, uint32_t stack, bool reading);

/* `owner` is the lock's item if that says where it was taken, else NULL. */
void misuse_note_unlock(enum misuse_kind kind, uint32_t lock, const struct table_lock *owner,
                        uint32_t stack);

/* An entry stays behind when another thread unlocks its lock. */
ALWAYS_INLINE bool still_holds(const struct held_lock *held)
{
    return held->reading || !held->lock || LOAD(held->lock->users.owner) == this_thread.serial;
}

#pragma GCC visibility pop
