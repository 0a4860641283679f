/* Starts a command as this process's child, which Yama lets it trace, and collects its status. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct launch;

/*
 * Returns once the command has been executed. It inherits descriptors, limits, the signal mask
 * and ignored signals, so call this before changing any of those. When it cannot be executed,
 * `*failure_status` is what a shell would exit with: 127 or 126.
 */
MUST_CHECK struct error *launch_create(char *const argv[], int *failure_status,
                                       struct launch **launch);
/* Leaves the command running. */
void launch_destroy(struct launch *launch);

pid_t launch_pid(const struct launch *launch);

/* Waits for the command's end and returns its wait status. Not while sampler_run runs. */
int launch_wait(struct launch *launch);
