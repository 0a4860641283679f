/* Parsers for the text of a thread's files in /proc. Each returns false for anything else. */
#pragma once

#include "sampler/arch/arch.h"

#include <sys/types.h>

#define PROC_NAME_SIZE 16

struct proc_stat {
    char name[PROC_NAME_SIZE];
    char state;
    bool kernel_thread;
    bool kernel_worker; /* works for io_uring or vhost, or dumps core: a signal would end that */
    bool narrow;        /* its stack began below 4 GiB, as that of a 32-bit program does */
    bool exiting;       /* it is in the kernel for good */
    bool realtime;      /* by its policy, or by a priority that it has inherited */
    pid_t parent, group, session;
    int cpu;
    uint64_t minor_faults, major_faults;
    uint64_t children_faults; /* grows with each child that the process reaps */
    uint32_t blocked_signals, signals_with_action; /* bits of the first 31; caught or SIG_IGN */
    uint64_t user_ticks, system_ticks, children_ticks;
    uint64_t children_system_ticks; /* a part of those */
    uint64_t start_ticks, mapped_bytes;
    uint64_t program; /* changes with execve; 0 during one, and where it is hidden from us */
};

struct proc_schedstat {
    uint64_t cpu_ns, queued_ns;
    uint64_t runs; /* how often it has been given a CPU */
};

struct proc_sched {
    uint64_t last_ran_ns; /* by its CPU's own clock; 0 if it has not run since it moved there */
    uint64_t cpu_ns, migrations, preemptions;
};

struct proc_syscall {
    bool running; /* nothing else is known then */
    struct system_call call;
    uint64_t sp, pc;
};

bool parse_stat(const char *text, struct proc_stat *stat);
bool parse_schedstat(const char *text, struct proc_schedstat *schedstat);
bool parse_sched(const char *text, struct proc_sched *sched);
bool parse_syscall(const char *text, struct proc_syscall *syscall);
/* From /proc/loadavg: how many threads of the whole machine run, or wait for a CPU. */
bool parse_runnable(const char *text, uint64_t *count);

/* The number on the line that starts with `key`, in `status` or `sched`. */
bool parse_field(const char *text, const char *key, int base, uint64_t *value);
