/*
 * Finds out whether any dormant or unknown thread has run, without reading each.
 *
 * A process's CPU clock is the sum of its threads' times, to the nanosecond. If it has moved by
 * just what the active threads explain, nobody else has run. A thread's time is counted when it
 * leaves its CPU, so this holds only if none can be on one unseen: every CPU that the process uses
 * is taken by a worker, or the machine has no runnable threads but those that were seen.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct sampled_process;
struct sampled_thread;

struct thread_clock {
    _Atomic uint64_t cpu_ns; /* as last read: any worker may add it up */
    bool dormant;            /* its time is part of `dormant_ns` */
};

struct clock_check {
    clockid_t clock;
    bool has_times;            /* the kernel keeps CPU times for its threads */
    uint64_t rest_ns;          /* the clock, less the active threads' time */
    uint64_t dormant_ns;       /* the dormant threads' time, before this shot */
    uint64_t ended_ns;         /* the time of threads that have ended */
    _Atomic uint64_t woken_ns; /* what this shot has found `dormant_ns` to have grown by */
    atomic_long unsearched;    /* dormant threads that this shot may still have to read */
    atomic_bool unlisted;      /* it has yet to look for new threads */
    bool searched;             /* since the last clock_check_end */
};

/* In a shot. */

void clock_check_note_read(struct sampled_thread *thread, uint64_t cpu_ns);
/* After the active threads have been read. Without `trusted`, every thread will be searched. */
void clock_check_begin(struct sampled_process *process, bool trusted);
bool clock_check_has_work(const struct clock_check *check);
/* The next dormant thread to read, or NULL once the sums agree. For any number of workers. */
struct sampled_thread *clock_check_next(struct sampled_process *process, bool trusted);
/* Whether the caller, and only it, must now list the threads to find new ones. */
bool clock_check_claim_listing(struct clock_check *check);

/* Between shots. */

/* Takes what nobody explained for the time of ended threads. Says if dormant ones were read. */
bool clock_check_end(struct sampled_process *process);
void clock_check_note_dormant(struct sampled_thread *thread);
/* For one that leaves the list of dormant threads. */
void clock_check_note_active(struct sampled_thread *thread);
void clock_check_note_ended(struct sampled_thread *thread);
