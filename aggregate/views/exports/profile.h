/* A hidden view for pprof: the samples and time of each stack, by verdict and by thread. */
#pragma once

#include "aggregate/views/view.h"

#define LIMIT_PROFILE_ENTRIES 1000000

/* Its strings and pointers are lasting ones. */
struct profile_key {
    const struct stack *stack; /* or NULL */
    const struct known_process *process;
    const char *thread, *kind;
    int32_t tid;
    enum category category;
};

struct profile_entry {
    uint64_t samples, time_ns;
};

struct profile {
    struct table entries; /* struct profile_key -> struct profile_entry */
    bool overflowed;      /* past the limit: there are no entries then */
};
