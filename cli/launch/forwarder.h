/*
 * Passes on to a launched command the signals that reached the launcher alone.
 *
 * The command shares the launcher's process group, so it has already had what the terminal, a
 * shell, mpirun or Slurm sent to all, and a second SIGINT or SIGUSR1 could change what it does.
 * Nothing in a signal says who else got it. But the relay is in the group too, and so a signal that
 * both it and the launcher got is taken to have reached the command.
 */
#pragma once

#include "base/clock.h"
#include "base/vector.h"
#include "cli/launch/channel.h"

/* Slurm and systemd signal a job's processes one by one. */
#define PAIRING_WINDOW (50 * MILLISECOND)

/* Signals that one of the two got, and the other not yet; oldest first. */
struct unpaired_signals {
    VECTOR(struct unpaired_signal) all;
    size_t first; /* those before it have been dealt with */
    size_t counts[NSIG];
};

struct forwarder {
    pid_t command;
    struct unpaired_signals launchers, relays;
    int64_t synced_ns; /* the relay has told of all that it got before this time */
    int64_t retry_ns;  /* not 0 while the command's queue of signals is full */
};

void forwarder_init(struct forwarder *forwarder, pid_t command);
void forwarder_deinit(struct forwarder *forwarder);

void forwarder_launcher_got(struct forwarder *forwarder, const struct signal_info *signal);
/* Call it, and forwarder_flush, only after taking all of the launcher's own pending signals. */
void forwarder_relay_got(struct forwarder *forwarder, const struct signal_info *signal);

/* Sends those that have stayed unpaired for long enough. */
void forwarder_flush(struct forwarder *forwarder);
/* When `synced_ns` should be brought up to date; INT64_MAX if the launcher holds no signal. */
int64_t forwarder_sync_deadline(const struct forwarder *forwarder);
/* When forwarder_flush has work to do even without that; or INT64_MAX. */
int64_t forwarder_flush_deadline(const struct forwarder *forwarder);
bool forwarder_holds(const struct forwarder *forwarder, int number);

static inline bool is_job_control_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}
