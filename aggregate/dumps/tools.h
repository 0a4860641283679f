/*
 * The tools whose lines are not in the manner of gdb's. Each function sets `taken` if the line,
 * which has lost its margin, is one of its tool's. Their states are zeroed at first.
 */
#pragma once

#include "aggregate/dumps/builder.h"

struct lldb_state {
    bool not_listing; /* the last command was no backtrace of all threads */
    int32_t pid;
    uint32_t dropped; /* frames of the current stack */
};

MUST_CHECK struct error *lldb_take_line(struct lldb_state *state, struct builder *builder,
                                        const char *line, bool *taken);

struct py_spy_state {
    bool in_thread;
    size_t indent; /* of its first frame */
    int32_t threads;
};

MUST_CHECK struct error *py_spy_take_line(struct py_spy_state *state, struct builder *builder,
                                          const char *line, size_t indent, bool *taken);

struct jstack_state {
    bool in_thread;
    bool after_at;    /* the last line was only the first word of a frame */
    bool blocked;     /* by its state, on a monitor */
    uint64_t awaited; /* the monitor that it is waiting on or for, and so does not hold */
    bool skips_next;  /* the next monitor that it lists is that one */
    uint64_t wanted;  /* the lock whose holder the report on deadlocks names next */
};

MUST_CHECK struct error *jstack_take_line(struct jstack_state *state, struct builder *builder,
                                          const char *line, bool *taken);

/* Only its headings: syntax.h reads its frames. */
MUST_CHECK struct error *coredumpctl_take_line(struct builder *builder, const char *line,
                                               bool *taken);
