/*
 * Tells a lock from other futex words by how threads use it from shot to shot, for code whose names
 * tell nothing.
 *
 * A lock's word comes back to one value, where a counter's moves on and a latch's is waited for
 * once. Its waiters wake each other, where a pool's are woken by a thread that never waits. And
 * they are never all asleep, since one holds it.
 */
#pragma once

#include "base/sink.h"
#include "base/table.h"
#include "base/vector.h"

/* A zeroed one is ready. */
struct futex_uses {
    struct table words;               /* by process and address */
    struct table users;               /* by word and thread */
    VECTOR(struct futex_wait) latest; /* by thread slot */
    uint64_t shot;
};

void futex_uses_deinit(struct futex_uses *uses);
/* Takes every event of a run. Returns whether it changed the answer for some word. */
bool futex_uses_accept(struct futex_uses *uses, const struct event *event);
/* Whether the sample waits for, or wakes, a word that has been used as a lock. */
bool futex_uses_is_lock(const struct futex_uses *uses, const struct sample *sample);
