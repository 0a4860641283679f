/* A hidden view for traces: for each thread, the spans of time that it spent in one stack. */
#pragma once

#include "aggregate/views/view.h"

#define LIMIT_SPANS 1000000

struct track_span {
    int64_t begin_ns, end_ns;  /* since 1970 */
    const struct stack *stack; /* or NULL */
    const char *kind;
    enum category category;
};

struct track {
    const struct known_process *process;
    int32_t tid;
    char *name;                      /* the latest */
    VECTOR(struct track_span) spans; /* by their beginnings. Runs that overlap make them overlap */
    uint64_t shot;                   /* the number of the latest that it was in */
};

struct tracks {
    struct table all; /* of struct track */
    bool overflowed;  /* past the limit: there are no tracks then */
};
