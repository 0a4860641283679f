/*
 * Tells a thread that has been woken, and has yet to run, from one that is at work in its call.
 *
 * Both are listed as running, and both stop where the call returns. But between when it last ran
 * and that stop, only the first has spent time neither on a CPU nor waiting for one. An idle CPU
 * is slow to wake, so a busy event loop can be in that state for a third of its time.
 */
#pragma once

#include "sampler/capture/capture.h"

/* Asking lengthens a pause. These two find the threads, and the call, that are worth it. */
void waking_note_wait(const struct capture *blocked);
void waking_note_release(const struct capture *stopped, const struct proc_schedstat *now);

/* Just before the interrupt. Returns false if there will be nothing to judge. */
bool waking_begin(const struct capture *draft, struct proc_sched *before);

/* While the thread is held: sets `waking`, if that can be told. */
void waking_judge(struct capture *stopped, const struct proc_sched *before);
