/* Groups the threads that a file lists into dumps, and sends each dump to a sink as a shot. */
#pragma once

#include "aggregate/dumps/intern_pool.h"
#include "base/sink.h"

struct dumped_thread {
    int32_t inferior, number, tid; /* as in its heading */
    const char *name;
    bool listed; /* among all threads, not shown alone by `bt` */
    struct sample sample;
};

struct dump {
    VECTOR(struct dumped_thread) threads;
    struct table ids; /* gdb's numbers, negated, and tids -> an index into `threads` */
    int32_t pid;      /* 0 if the dump does not say */
};

/* Zero all but `sink` and `pool` to begin with. */
struct shots {
    struct sink *sink;
    struct intern_pool *pool;
    struct dump open;
    struct dump held; /* the one before, until it is known whether either repeats the other */
    struct run run;
    struct process process;
    struct table threads; /* those alive in the sink */
    VECTOR(uint32_t) free_slots;
    struct table warned;
    uint64_t count;
    bool begun;
};

void shots_deinit(struct shots *shots);

MUST_CHECK struct error *shots_add(struct shots *shots, const struct dumped_thread *thread);
/* The program ran on, or another was chosen: no thread that follows belongs with those so far. */
MUST_CHECK struct error *shots_divide(struct shots *shots);
/* Marks a stack of the open dump as lacking callers. */
void shots_cut(struct shots *shots, int32_t tid);
/* Once for each text, and only if there has been a shot. */
MUST_CHECK struct error *shots_warn(struct shots *shots, const char *warning);
/* Ends the run, if there has been a shot. */
MUST_CHECK struct error *shots_end(struct shots *shots);
