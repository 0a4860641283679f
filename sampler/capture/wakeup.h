/*
 * Gathers the evidence that tells a thread that has been woken, and has yet to run, from one that
 * is at work in its call. An idle CPU is slow to wake, so a busy event loop can be in that state
 * for a third of its time. Asking lengthens a pause, so only threads that often wait are asked.
 */
#pragma once

#include "sampler/capture/thread_files.h"
#include "sampler/messages/raw_sample.h"

struct wakeup_state {
    long call;                      /* the number of that in which it waits for events */
    unsigned interrupts;            /* at how many more to ask whether it was woken from that */
    struct proc_schedstat released; /* after its last stop in a call */
    bool continued;           /* that stop was followed by others, which would look like a sleep */
    unsigned disk_interrupts; /* at how many more to ask whether it was woken from the disk */
    struct proc_sched asked;  /* at the latest asking */
};

/* These two find the threads, and the call, that are worth it. */
void wakeup_note_wait(struct wakeup_state *state, const struct raw_sample *blocked);
void wakeup_note_release(struct wakeup_state *state, const struct raw_sample *stopped);

/* Just before the interrupt. Returns whether wakeup_end should follow, while it is held. */
bool wakeup_begin(struct wakeup_state *state, struct thread_files *files, struct raw_sample *raw);
void wakeup_end(struct wakeup_state *state, struct thread_files *files, struct raw_sample *raw);
