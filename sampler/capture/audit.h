/*
 * Finds out whether any dormant or unknown thread has run, without reading each.
 *
 * A process's CPU clock is the sum of its threads' times, to the nanosecond. If it has moved by
 * just what the active threads explain, nobody else has run. A thread's time is booked when it
 * leaves its CPU, so this holds only if none can be on one unseen: every CPU that the process uses
 * is taken by a lookout, or the machine has no runnable threads but those that were seen.
 */
#pragma once

#include "sampler/capture/task.h"

/* Whether just `seen` threads of the machine are runnable. `load` is from proc_open_load. */
bool audit_all_runnable_seen(int load, size_t seen);

/* After the active tasks have been looked at. Without `trusted`, every task will be searched. */
void audit_begin(struct target *target, bool trusted);

/* The next dormant task to look at, or NULL once the books balance. For any number of threads. */
struct task *audit_next_suspect(struct target *target, bool trusted);

/* Whether the caller, and only it, must now list the threads to find new ones. */
bool audit_claim_listing(struct target *target);

/* Between shots. Writes off what nobody explained as the time of threads that have ended. */
void audit_close(struct target *target);
