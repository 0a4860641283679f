/* How to get from a frame at one address to its caller: worked out once, replayed on each walk. */
#pragma once

#include "sampler/unwind/dwarf/row.h"
#include "sampler/unwind/image_cache.h"

enum rule_kind {
    RULE_NONE,    /* the code has no usable tables; any `recoveries` are from its instructions */
    RULE_ROOT,    /* there is no caller */
    RULE_REPLAY,  /* by `recoveries` */
    RULE_COMPLEX, /* a DWARF expression, which libunwind evaluates each time */
};

/* What is known of the distance from the stack pointer up to the frame pointer. */
struct frame_size {
    bool analysed;
    struct frame_span span; /* from the code */
    bool seen, varies;      /* in walks that had the real frame pointer */
    uint64_t distance;
    uint64_t caller; /* the latest such walk's return address, as linked */
};

struct rule {
    enum rule_kind kind;
    bool is_signal_frame;
    bool is_entered;   /* a trampoline: a return leads to its first instruction */
    bool follows_call; /* as a true return address does */
    bool needs_frame_pointer;
    bool needs_link; /* the return address is still in the link register */
    bool is_go;
    bool is_injected;     /* by a signal handler or a jump, so its return address follows no call */
    bool switches_stack;  /* its caller's frame can lie anywhere */
    bool is_clone_return; /* the root of a new thread, whose result is 0 */
    uint8_t count;
    uint64_t preserved; /* a bit for each register that the caller shares */
    uint64_t function_start;
    struct frame_size frame;
    struct recovery recoveries[]; /* the scratch value first, if it is used */
};

/* The rule for a PC or a return address, as linked. It lasts until rules_trim. */
struct rule *rule_find(struct cached_image *cached, uint64_t address, bool is_return);
/* For a PC at which there is no code. It lasts until the next call. */
NEVER_NULL struct rule *rule_of_failed_call(void);
/* Forgets the image's rules if they have grown too many. */
void rules_trim(struct cached_image *cached);
