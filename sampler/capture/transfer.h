/*
 * Spares a thread in the middle of one large transfer to or from a slow peer. It runs each time
 * the peer makes room, and an interrupt then would make the call return short.
 */
#pragma once

#include "sampler/proc/parse.h"

struct task;
struct capture;

/* The transfer that a thread was last seen blocked in. */
struct transfer {
    bool under_way;
    struct proc_syscall syscall;
    struct proc_schedstat schedstat;
    bool counted;    /* the kernel counts such calls as they return */
    uint64_t writes; /* that count */
};

/* For every look at a blocked thread. */
void transfer_note(const struct capture *draft, const struct proc_syscall *syscall);

/*
 * Whether a running thread may still be in its transfer. If so the draft is complete: with a
 * stack where that is certain, and without where it is only likely.
 */
bool transfer_goes_on(struct capture *draft, uint8_t *scratch);
