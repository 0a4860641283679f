/* Gathers time in the kernel by call, and within each call by site and descriptor. */
#pragma once

#include "aggregate/analysis/tally.h"
#include "aggregate/views/calls/described.h"

struct call_use {
    struct share share;
    struct place place;
    struct descriptor descriptor; /* zeroed if there is none */
    int32_t pid;
    uint32_t watched; /* how many descriptors, of which that is the first */
};

struct kernel_call {
    struct share share, running, blocked;
    const char *name, *wchan;
    enum category category;
    struct tally uses;
};

/* What one thread's latest sample was counted in. */
struct counted {
    struct share *shares[5];
};

/* A zeroed one is empty. */
struct kernel_time {
    struct tally calls;           /* by name and category */
    struct tally uninterruptible; /* by name and wchan */
    size_t use_count;
    VECTOR(struct counted) latest; /* by thread slot */
};

void kernel_time_gather(struct kernel_time *time, const struct observed_shot *shot);
void kernel_time_deinit(struct kernel_time *time);
