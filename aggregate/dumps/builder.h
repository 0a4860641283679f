/* Puts one thread together from its heading and its frames, whichever tool printed them. */
#pragma once

#include "aggregate/dumps/shots.h"

/* What a tool says of a thread, beyond its frames. */
struct thread_hint {
    enum {
        HINT_NONE,
        HINT_RUNS,
        HINT_RUNS_NATIVE, /* it has let go of its interpreter, so a script's frame is not the leaf
                           */
        HINT_WAITS,
    } state;
    bool timed;
    uint64_t lock; /* the address of one that it waits for, or 0 */
    enum lock_form form;
};

/* Zero it, and set `shots.sink` and `shots.pool`. */
struct builder {
    struct intern_pool pool;
    struct shots shots;

    bool in_thread;
    struct dumped_thread thread;
    bool needs_frames; /* without any it is no thread of the program's, and is left out */
    struct thread_hint hint;
    VECTOR(uint64_t) held; /* the addresses of locks */
    printed_frames frames;
    enum stack_end end;
    uint64_t orphans; /* frames that belong to no stack */
};

void builder_deinit(struct builder *builder);

/* Ends the thread before it. `thread.name` is copied. */
MUST_CHECK struct error *builder_begin_thread(struct builder *builder, struct dumped_thread thread);
MUST_CHECK struct error *builder_end_thread(struct builder *builder);
/* Ends the dump too. */
MUST_CHECK struct error *builder_divide(struct builder *builder);
/* Takes over the frame's strings if it is the next of the stack. `up` and `frame` print others. */
MUST_CHECK struct error *builder_add_frame(struct builder *builder, struct printed_frame *frame);
