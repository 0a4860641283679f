/*
 * The capture process: it holds the per-CPU workers, and is the only one that calls ptrace.
 *
 * It is small, reads no file of the target's, and has a session of its own. So whatever befalls the
 * main process, it can finish the system calls that it has interrupted, let go, and exit.
 */
#pragma once

#include "base/error.h"

struct capture_process;

/*
 * Forks it; the caller must have no other thread. `prologue`, unless NULL, runs in the child first,
 * which still has the caller's session, descriptors, limits and signal state then. Whatever that
 * starts descends from both processes, as Yama's scope 1 requires. The child never waits for it.
 */
MUST_CHECK struct error *capture_process_create(void (*prologue)(void *), void *argument,
                                                struct capture_process **process);
/* Waits for its exit, unless it still has a target's system call to finish. */
void capture_process_destroy(struct capture_process *process);

/* For the sampler: see messages/channel.h. */
struct channel *capture_process_channel(struct capture_process *process);
