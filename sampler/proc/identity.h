/* What a process is: its name, its program, and its place in an MPI job. */
#pragma once

#include "base/sample.h"

#include <sys/types.h>

/* Never NULL: what cannot be read stays unknown. `tid` is any live thread. Leaves `slot` 0. */
struct process *identity_create(pid_t pid, pid_t tid);
void identity_destroy(struct process *process);

/* Whether the kernel's name, the program's or the command's is `pattern`, or matches it. */
bool identity_matches(pid_t pid, const char *pattern);

/* False only for a program known to be for another processor, such as a 32-bit one. */
bool identity_is_native(pid_t pid, pid_t tid);
