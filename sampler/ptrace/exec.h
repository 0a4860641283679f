/*
 * The kernel starts a set-uid program without its privileges if the thread was traced in execve.
 * Such a thread stops before the program's first instruction, and can be made to start it again.
 */
#pragma once

#include "sampler/ptrace/repair.h"

/* For a thread that has stopped on its way out of a successful execve. */
enum repair_outcome exec_repair(const struct stopped_thread *thread);
