/*
 * Spares a thread in the middle of one large write to a slow reader. It runs each time the reader
 * makes room, and an interrupt then would mean tracing it until the call is over.
 */
#pragma once

#include "sampler/messages/raw_sample.h"

struct sampled_thread;

/* The write that a thread was last seen blocked in. */
struct blocked_write {
    bool under_way;
    struct proc_syscall syscall;
    uint64_t writes; /* the kernel's count of those that had returned */
};

/* For every read of a blocked thread. */
void blocked_write_note(struct blocked_write *write, const struct raw_sample *blocked,
                        const struct proc_syscall *syscall);

/* If a running thread is still in that write, completes its draft and returns true. */
bool blocked_write_complete(struct sampled_thread *thread, struct raw_sample *draft);
