/* Splits stackshot into the launcher and main, and sees to it that the command starts. */
#pragma once

#include "cli/launch/launch.h"

/*
 * In main, fills `launch` and returns false. In the launcher, returns true once all is over, with
 * the exit status, or minus the signal that ended the command. Should main fail to start the
 * command without having refused to, the launcher executes it, unsampled.
 */
bool launch_fork(struct launch *launch, char *const command[], int *status);

/* In main: the command must not run, and stackshot exits with `status`. */
void launch_refuse(const struct launch *launch, int status);
