/*
 * Which threads an ignored signal could harm while another is traced: see ptrace/tracer.h.
 *
 * A thread is *exposed* if it has lately been in a call that any signal cuts. The *addressees* are
 * the leader, to which kill(2) and the terminal send, and each thread with children. An addressee
 * is interrupted only with the exposed threads guarded, and not at all while such signals are
 * frequent: each that a guard catches starts a timeout again.
 */
#pragma once

#include "base/table.h"
#include "sampler/ptrace/tracer.h"

#include <stdatomic.h>

struct sampled_process;
struct sampled_thread;

/* A zeroed one is not exposed. */
struct thread_exposure {
    unsigned samples_left; /* until it no longer counts as exposed */
    bool blocks_signals;
    uint64_t untimed_socket; /* the inode of one that was found to have no timeouts */
    int64_t children_read_ns, had_children_ns;
};

struct process_exposure {
    struct table exposed; /* the set of their tids */
    bool discards_sigchld;
    uint64_t children_faults;
    int64_t child_reaped_ns;
    int64_t spare_until_ns, backoff_ns, signalled_ns;
    bool spares_addressees;     /* in this shot */
    atomic_bool addressee_runs; /* in any shot so far */
    atomic_bool expects_tracer; /* in this shot */
    atomic_int addressees_cpu;  /* whose worker stops them in this shot, or -1 */
};

void exposure_init(struct process_exposure *exposure);
void exposure_deinit(struct process_exposure *exposure);

/* In a shot. */

/*
 * Whether this sample, or another of the shot, shows that the process is about to trace its own
 * threads, as LeakSanitizer does at exit. That would fail on one that we hold, and end the program.
 */
bool exposure_expects_tracer(struct sampled_thread *thread, const struct raw_sample *raw);
/*
 * Whether waking this blocked thread could cut the call of another. It may be an addressee; or, as
 * it goes on, take the signal that has woken a guard, which then leaves its call without a stop.
 */
bool exposure_forbids_waking(struct sampled_thread *thread);
/* The enum tracee_role of a thread that is to be interrupted. */
unsigned exposure_roles(struct sampled_thread *thread);
/* A tracee has one tracer, so one worker stops all of a process's threads that have a role. */
int exposure_choose_cpu(const struct sampled_thread *thread, unsigned roles, int its_cpu);
enum guarding {
    GUARDED,
    GUARDS_BUSY, /* the thread that guarded them in the last shot is about to let go */
    UNGUARDED,
};

/* Before an addressee is interrupted, which it may be only if they are GUARDED. */
enum guarding exposure_guard_others(const struct sampled_thread *thread, struct tracer *tracer);

/* Between shots. */

void exposure_note_sample(struct sampled_thread *thread, const struct raw_sample *raw);
/* For a thread that was running before the first shot, and so may make any call. */
void exposure_note_unknown(struct sampled_thread *thread);
void exposure_note_exit(struct sampled_thread *thread);
void exposure_settle(struct sampled_process *process);
