/* The Python probe's first half, which runs in the capture process. See probe.h for the hooks. */
#pragma once

#include "sampler/probes/locks/watch.h"
#include "sampler/probes/probe.h"
#include "sampler/probes/python/stack_copy.h"

/* Where a thread's states were last seen. Each is checked before it is used. */
struct python_hint {
    int32_t inner_tid;
    uint64_t pthread, states[PYTHON_STATES_OF_THREAD];
};

struct python_request {
    enum {
        PYTHON_FORGET,    /* the process runs another program */
        PYTHON_LAYOUT,    /* comes before the addresses */
        PYTHON_ADDRESSES, /* begins the copying */
        PYTHON_HINT,
        PYTHON_SUBINTERPRETERS,
    } type;
    pid_t tid;
    union {
        struct python_layout layout;
        struct python_addresses addresses;
        struct python_hint hint;
    };
};

struct python_capture {
    struct python_runtime runtime;
    bool subinterpreters;
    struct table hints; /* by tid */
    struct watch gils;
};

void python_capture_deinit(void *state);
void python_capture_copy(const void *state, const struct target_reader *target,
                         struct raw_sample *draft);
/* Its records are lists of struct range_reading, of GILs. */
void python_capture_read_process(void *state, const struct target_reader *target,
                                 const struct probe_output *output);
void python_capture_note_sample(void *state, const struct raw_sample *raw);
void python_capture_note_exit(void *state, pid_t tid);
void python_capture_take_request(void *state, const void *data);
