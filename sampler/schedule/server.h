/* The capture process's own thread: it answers the main process, for one run after another. */
#pragma once

#include "sampler/messages/channel.h"

/* Sent after the last reply, if the process cannot exit yet. */
#define SERVER_LINGERS 'L'

/* Returns once the main process has gone, and no thread of a target is traced any more. */
void server_run(int socket, struct shared_control *control, pid_t main_pid);
