/* Groups the threads that a file lists into dumps, and sends each dump to a sink as a shot. */
#pragma once

#include "aggregate/dumps/intern_pool.h"
#include "base/sink.h"

struct dumped_thread {
    int32_t inferior, number, tid; /* as in its heading */
    const char *name;
    bool listed; /* among all threads, not shown alone by `bt` */
    int32_t pid; /* 0 if its heading does not go with one */
    struct sample sample;
};

struct dump {
    VECTOR(struct dumped_thread) threads;
    struct table ids;     /* gdb's numbers, negated, and tids -> an index into `threads` */
    struct table holders; /* tids, by the address of a lock */
    /* 0 or NULL if the dump does not say. */
    int32_t pid;
    const char *name;
    int32_t signal; /* that the first thread died of */
};

/* Zero all but `sink` and `pool` to begin with. */
struct shots {
    struct sink *sink;
    struct intern_pool *pool;
    struct dump open;
    struct dump held;    /* the one before, until it is known whether either repeats the other */
    int32_t core_signal; /* that gdb has named, until its thread is found; or 0 */
    struct run run;
    struct process process;
    struct table threads; /* those alive in the sink */
    VECTOR(uint32_t) free_slots;
    struct table warned;
    uint64_t count;
    bool begun;
    bool frameless; /* some dump was left out, since none of its threads had a frame */
};

void shots_deinit(struct shots *shots);

MUST_CHECK struct error *shots_add(struct shots *shots, const struct dumped_thread *thread);
/* The program ran on, or another was chosen: no thread that follows belongs with those so far. */
MUST_CHECK struct error *shots_divide(struct shots *shots);
/* Marks a stack of the open dump as lacking callers. */
void shots_cut(struct shots *shots, int32_t tid);
/* In the open dump, by the thread's id or by its name from the pool. */
void shots_note_holder(struct shots *shots, uint64_t lock, int32_t tid);
void shots_note_holder_named(struct shots *shots, uint64_t lock, const char *name);
/* Once for each text, and only if there has been a shot. */
MUST_CHECK struct error *shots_warn(struct shots *shots, const char *warning);
/* Ends the run, if there has been a shot. */
MUST_CHECK struct error *shots_end(struct shots *shots);
