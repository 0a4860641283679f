/* A thread's signal state and its seccomp mode, from its `status` file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

struct proc_signals {
    uint64_t pending; /* for the thread or for its process */
    uint64_t blocked;
    uint64_t ignored; /* by SIG_IGN, or by default */
    uint64_t caught;
    bool filtered; /* by seccomp */
};

/* If it cannot be read, the thread has no signals and is taken to be filtered. */
struct proc_signals proc_read_signals(pid_t pid, pid_t tid);
