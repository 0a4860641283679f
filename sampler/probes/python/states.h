/* CPython's thread states, the threads that they belong to, and the GIL that they take. */
#pragma once

#include "sampler/probes/python/runtime.h"

#define PYTHON_MOST_INTERPRETERS 256
#define PYTHON_STATES_OF_THREAD 4 /* one for each interpreter that it is in */

struct python_state {
    uint64_t address, next, interpreter, frame, pthread;
    int32_t tid; /* in the target's PID namespace; 0 before 3.11 */
};

bool python_state_read(const struct python_runtime *runtime, const struct target_reader *target,
                       uint64_t address, struct python_state *state);

/*
 * The numbers that may be its thread's id in the target's PID namespace: its own, which is missing
 * before 3.11 and can be stale after a fork, and those where C libraries keep one in a pthread_t.
 */
#define PYTHON_TID_CANDIDATES 6
void python_state_tids(const struct target_reader *target, const struct python_state *state,
                       int32_t tids[PYTHON_TID_CANDIDATES]);

typedef VECTOR(struct python_state) python_state_list;

/* Adds the `most` newest of each interpreter. The lists can change meanwhile, so check each. */
void python_states_list(const struct python_runtime *runtime, const struct target_reader *target,
                        size_t most, python_state_list *states);

struct python_gil {
    uint64_t address;
    uint64_t holder; /* a thread state, or 0 if it is free */
};

/* The bytes that say who holds the GIL that a futex is part of; empty if it is part of none. */
struct memory_range python_gil_around(const struct python_runtime *runtime,
                                      const struct target_reader *target, uint64_t interpreter,
                                      uint64_t futex);
struct memory_range python_gil_range(const struct python_layout *layout, uint64_t address);
uint64_t python_gil_holder(const struct python_layout *layout, const uint8_t *bytes);
