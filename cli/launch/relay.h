/*
 * The relay: the command's parent to the end, whichever of stackshot's other processes die. It
 * tells the launcher of the command's stops and exit, and of each signal that it gets itself.
 */
#pragma once

#include "cli/launch/launch.h"

/*
 * Gives this process the relay's name, and a command line that has only the words of `command`.
 * So `pkill -f` picks the relay if and only if it picks the command.
 */
void relay_rename(char *const command[]);

/*
 * Runs with every signal blocked, until the command has ended and the launcher has closed
 * `channel`. One that replaces a killed relay has no child, and a `command` of 0.
 */
_Noreturn void relay_run(const struct launch *launch, int channel, pid_t command);
