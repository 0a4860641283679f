#include "sampler/proc/signals.h"

#include "sampler/proc/files.h"

#include <signal.h>

#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

static uint64_t mask(const char *status, const char *key)
{
    uint64_t value = 0;
    parse_field(status, key, 16, &value);
    return value;
}

struct proc_signals proc_read_signals(pid_t pid, pid_t tid)
{
    char status[PROC_STATUS_SIZE];
    if (!proc_read(pid, tid, "status", status, sizeof status))
        return (struct proc_signals){.filtered = true};
    return (struct proc_signals){
        .pending = mask(status, "SigPnd") | mask(status, "ShdPnd"),
        .blocked = mask(status, "SigBlk"),
        .ignored = mask(status, "SigIgn") | (IGNORED_BY_DEFAULT & ~mask(status, "SigCgt")),
        .caught = mask(status, "SigCgt"),
        .filtered = mask(status, "Seccomp"),
    };
}
