/*
 * Admits workers to one shot at a time, without a lock: a worker that slept on one would give its
 * CPU back to the target.
 *
 * A gate is open for one numbered shot, or shut. Exactly one thread *holds* a shut gate, and with
 * it all that workers share: the one that left last, or that cancelled the shot before any came.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed gate is shut, and held by whoever made it. */
struct gate {
    _Atomic uint64_t word;
};

struct gate_state {
    uint64_t shot;
    bool open;
    unsigned workers; /* that are in the shot */
};

struct gate_state gate_read(const struct gate *gate);

/* For its holder, in this order. Only the second gives it up. */
void gate_number_next_shot(struct gate *gate);
void gate_open(struct gate *gate);

/* These two fail if the gate is shut, or is no longer as it was `seen`. */
bool gate_enter(struct gate *gate, struct gate_state seen);
/* Shuts it if no worker has entered, which makes the caller its holder. */
bool gate_cancel(struct gate *gate, struct gate_state seen);
/* Returns true to the last to leave, which has shut the gate and holds it. */
bool gate_leave(struct gate *gate);
