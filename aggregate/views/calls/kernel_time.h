/* Gathers time in the kernel by call, and within each call by site and descriptor. */
#pragma once

#include "aggregate/analysis/tally.h"
#include "aggregate/views/calls/described.h"
#include "aggregate/views/calls/wait_object.h"

struct call_use {
    struct share share;
    struct place place;
    struct descriptor descriptor; /* zeroed if there is none */
    int32_t pid;
    uint32_t watched; /* how many descriptors, of which that is the first */

    /* A site's files are counted one by one, and together in case there are too many. */
    struct call_use *together; /* of one file's use */
    uint32_t files;            /* of the sum: not 0, and no longer exact once too many */
    struct wait_object directory;
};

struct kernel_call {
    struct share share, running, blocked;
    struct share queued; /* the part of `running` that waited for a CPU */
    const char *name, *wchan;
    enum category category;
    struct tally uses;
};

/* What one thread's latest sample was counted in. */
struct counted {
    struct share *shares[7];
};

/* A zeroed one is empty. */
struct kernel_time {
    struct tally calls;           /* by name and category */
    struct tally uninterruptible; /* by name and wchan */
    size_t use_count;
    VECTOR(struct counted) latest; /* by thread slot */
};

void kernel_time_gather(struct kernel_time *time, const struct observed_shot *shot);
/* Fills `uses.ranked`, with each sample in one of them. */
void kernel_call_rank_uses(struct kernel_call *call);
void kernel_time_deinit(struct kernel_time *time);
