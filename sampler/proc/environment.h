/* A process's environment: as it was at the start, and as the C library has it now. */
#pragma once

#include "sampler/proc/files.h"

/* In each of these blocks a variable is NAME=VALUE, ended by a zero. */
block environment_read_initial(pid_t pid, pid_t tid);
/* Whether a title for ps has taken the place of the variables, as setproctitle puts it there. */
bool environment_is_overwritten(const block *initial);
/* Follows `environ` in the process's memory. `items` is NULL if that cannot be found or read. */
block environment_read_current(pid_t pid, pid_t tid);

/* The address of `environ` in a file whose first byte is mapped at `start`, or 0. */
uint64_t environment_find_in_file(int fd, uint64_t start);
/* Whether this is the file that has that variable, unless the program does. */
bool environment_is_c_library(const char *path);
