/*
 * Decides what a thread was doing at a shot's instant. Nothing else in the sampler sets a sample's
 * state or flags. These are pure functions of their arguments, and are tested on saved evidence.
 */
#pragma once

#include "sampler/messages/raw_sample.h"

/* What earlier samples have shown of one thread's calls from one place. */
struct call_site {
    long number;        /* or SYSCALL_UNKNOWN */
    int64_t blocked_ns; /* when it was last seen blocked here */
};

/* A sample that can be shown for one whose thread had moved on before it was read. */
struct earlier_sample {
    bool usable;
    enum thread_state state;
    unsigned flags;
};

/* What earlier samples have shown. */
struct resolve_history {
    bool foreign; /* the process runs a program whose registers mean nothing to us */
    struct call_site site;
    struct earlier_sample wait, work;
};

enum imputation {
    IMPUTE_NOTHING,
    IMPUTE_WAIT,
    IMPUTE_WORK,
};

struct activity {
    enum thread_state state;
    unsigned flags; /* enum sample_flag */
};

struct resolution {
    struct activity at_instant;
    const char *reason; /* for the debug log */

    /* What the registers and the stack show. Unless there is an imputation, it is the same. */
    struct activity when_read;
    long call; /* SYSCALL_NONE if it was in none, or SYSCALL_UNKNOWN */
    int64_t timeout_ns;
    struct call_site site; /* with what this sample adds */

    /* Whose stack and call to show in their place: none, if the history has no usable one. */
    enum imputation imputation;
};

struct resolution resolve(const struct raw_sample *raw, const struct resolve_history *history);

/* Parts of that verdict, by which capture chooses what else to read. */

/* It was stopped in a wait from which it had been woken, before it had had a CPU. */
bool resolve_was_woken(const struct raw_sample *raw);
/* It is blocked now, and was not at the instant. */
bool resolve_blocked_late(const struct raw_sample *raw);
/* When an interrupted thread lost its CPU, if that may have been to a worker; or 0. */
int64_t resolve_preemption_time(const struct raw_sample *raw);
