/*
 * Passes on to a launched command the signals that were sent to stackshot alone.
 *
 * The command shares stackshot's process group, so it has already had what the terminal, a shell,
 * mpirun or Slurm sent to the whole group, and a second SIGINT or SIGUSR1 could change what it
 * does. Nothing in a signal says whether it was sent to a group. So a small process stands in the
 * group as a witness, and passes on only those that did not reach it too.
 */
#pragma once

#include <sys/types.h>

struct forwarder {
    pid_t witness; /* -1 if there is none: then every signal but the terminal's is passed on */
    pid_t command;
    int signals, introduction; /* pipes to the witness */
};

/* Call it before the command starts, and before any thread does. */
void forwarder_init(struct forwarder *forwarder);
void forwarder_deinit(struct forwarder *forwarder);

void forwarder_introduce(struct forwarder *forwarder, pid_t command);
/* Safe in a signal handler. `code` is the signal's si_code. */
void forwarder_signal(const struct forwarder *forwarder, int number, int code);
