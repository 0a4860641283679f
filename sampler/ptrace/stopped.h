/* A thread in a stop: its registers, and the system call that it stands in. */
#pragma once

#include "sampler/ptrace/ptrace.h"

struct stopped_thread {
    pid_t pid, tid;
    struct stop_registers raw;
    struct registers registers;
    struct system_call call;
    enum call_position position;
};

/* Returns false if it has been killed, or runs 32-bit code. */
bool stopped_read(pid_t pid, pid_t tid, struct stopped_thread *thread);

/* These give it back the registers that were read, at this or a later stop, but for one change. */

/* It makes `call` from the instruction that it made its own from. */
void stopped_issue_call(const struct stopped_thread *thread, const struct system_call *call);
/* Its call ends with `result`, which may ask for a restart. `signal` is one that it will take. */
void stopped_end_call(const struct stopped_thread *thread, int64_t result, int signal);
