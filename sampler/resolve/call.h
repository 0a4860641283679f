/* The half of resolve that reads the registers: user code, a page fault, or which system call. */
#pragma once

#include "sampler/resolve/resolve.h"

struct resolved_call {
    unsigned flags; /* enum sample_flag */
    long number;
    int64_t timeout_ns;
    struct call_site site;
};

/* `seen` is what the rest of the evidence says. */
struct resolved_call resolve_call(const struct raw_sample *raw,
                                  const struct resolve_history *history, struct activity seen);
