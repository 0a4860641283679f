/*
 * The launcher: stands for a running command to its caller. It passes on signals, stops when the
 * command stops, and ends as the command did, whatever happens to stackshot's other processes.
 */
#pragma once

#include "cli/launch/launch.h"

struct launch_processes {
    pid_t main, relay, command; /* the first two become 0 when they have gone */
    int control, channel;       /* the sockets to those two; -1 likewise */
    bool main_keeps_stdout;
};

/*
 * Returns once the command has ended and main has written its outputs: the exit status, or minus
 * the signal that ended the command. Every signal must be blocked.
 */
int launcher_run(const struct launch *launch, const struct launch_processes *processes);
