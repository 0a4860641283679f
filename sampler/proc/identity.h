/* What a process is: its name, its program, and its place in an MPI job. */
#pragma once

#include "base/sample.h"
#include "sampler/proc/files.h"

#define IDENTITY_COMMAND_SIZE 16384 /* the name can come after the loader's search path */

/* A process's files in /proc, as they once were. */
struct identity_files {
    const struct proc_stat *stat;
    const char *exe, *maps;
    block cmdline, environment;
};

/* Never NULL: what cannot be read stays unknown. `tid` is any live thread. Leaves `slot` 0. */
struct process *identity_create(pid_t pid, pid_t tid);
/* The same for a process that may have gone. */
struct process *identity_create_from(pid_t pid, pid_t tid, const struct identity_files *files);
void identity_destroy(struct process *process);

/* Whether the kernel's name, the program's or the command's is `pattern`, or matches it. */
bool identity_matches(pid_t pid, const char *pattern);

/* Whether a file's or a thread's name is that of the dynamic loader, which can run a program. */
bool identity_is_loader(const char *name);

/* False only for a program known to be for another processor, such as a 32-bit one. */
bool identity_is_native(pid_t pid, pid_t tid);
