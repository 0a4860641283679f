/*
 * A thread and a process as capture keeps them between shots: a task and a target.
 *
 * Within a shot a task belongs to the lookout that has claimed it, and between shots to whoever
 * plans the next. The members marked as the walker's are for that thread alone.
 */
#pragma once

#include "base/table.h"
#include "sampler/capture/copy.h"
#include "sampler/capture/transfer.h"
#include "sampler/capture/watch.h"
#include "sampler/phases/reader.h"
#include "sampler/proc/files.h"

#include <sched.h>

enum task_file {
    TASK_SCHEDSTAT,
    TASK_STAT,
    TASK_SYSCALL,
    TASK_SCHED,
    TASK_FILES,
};

/* What waking.c keeps of a thread. */
struct vigil {
    long call;                      /* the number of that in which it waits for events */
    unsigned interrupts;            /* at how many more to ask whether it was woken from that */
    struct proc_schedstat released; /* after its last stop in a call */
};

/* The kernel's count of a thread's sleeps, for when there is no log of its switches. */
struct sleep_count {
    uint64_t sleeps, runs; /* at the latest reading */
    uint64_t until_cpu_ns; /* it counts as a sleeper until it has used this much */
};

struct task {
    struct target *target;
    pid_t tid;
    int fds[TASK_FILES]; /* kept open while descriptors last, or -1 */

    struct proc_schedstat schedstat; /* as last read */
    _Atomic uint64_t booked_ns;      /* its CPU time from that, for the audit to read */
    uint64_t start_ticks;
    int cpu;
    bool settled;             /* its last capture stands until it runs */
    bool gone;                /* it has exited */
    bool in_shot;             /* it is on the target's list of active tasks, or about to be */
    unsigned rests;           /* looks in a row that found it had not run */
    unsigned moves;           /* looks in a row that found it had run */
    unsigned glances;         /* looks in a row that did without its `stat` */
    unsigned steady_looks;    /* looks in a row that found it running on the same CPU */
    uint32_t blocked_history; /* a bit for each recent look, set if it was not running */
    struct vigil vigil;
    struct sleep_count sleep_count;
    struct perf_ring *perf;
    struct switch_log *switches;
    uint64_t perf_program; /* for which those two were made */
    bool log_tried;        /* by hindsight.c, since it was last dormant */
    int64_t released_ns;   /* by when its last interrupt was over */
    struct transfer transfer;
    uint64_t pinned; /* the watched lock that it was last seen to wait for, or 0 */

    struct copy_plan plan;
    atomic_bool wants_look;      /* read it again though it has not run */
    atomic_bool wants_registers; /* and interrupt it, if that is harmless */

    struct followed_thread *followed; /* the walker's */
};

typedef VECTOR(struct task *) task_list;

struct target {
    pid_t pid;
    uint64_t start_ticks;
    atomic_long *spare_descriptors; /* shared by all targets */
    atomic_bool untouchable;        /* it runs a program whose registers we cannot read */
    atomic_bool wants_attention;    /* one of its tasks wants something */
    bool gone;
    bool awaited; /* the run ends with it */

    struct table tasks; /* the set of their tids */
    task_list active;   /* looked at in every shot */
    task_list dormant;  /* looked at when the audit fails; the latest to have run come last */
    task_list newborn;  /* found in this shot */
    cpu_set_t cpus;     /* where its threads may run, or have */

    struct watch watch;
    struct phase_reader phase;

    /* The audit: see audit.h. */
    clockid_t clock;
    bool booked;               /* the kernel keeps CPU times for its threads */
    uint64_t rest_ns;          /* the clock, less the active tasks' time */
    uint64_t dormant_ns;       /* the dormant tasks' time, before this shot */
    _Atomic uint64_t woken_ns; /* what this shot has found that to have grown by */
    uint64_t departed_ns;      /* the time of threads that have ended */
    atomic_long unsearched;
    atomic_bool unlisted;
    atomic_bool stirred; /* a dormant task has run or ended */
    bool covered;        /* a lookout watches each of its CPUs */

    struct followed_process *followed; /* the walker's */
};

/* NULL if the process is gone. It starts without tasks. */
struct target *target_create(pid_t pid, atomic_long *spare_descriptors);
/* Destroys the tasks that are still on its lists. */
void target_destroy(struct target *target);

/* Adds the threads that it does not know yet to `newborn`. False if the process is gone. */
bool target_list_threads(struct target *target);

void task_destroy(struct task *task);
/* Closes what a dormant task does not need. */
void task_rest(struct task *task);
void task_end_perf(struct task *task);

/* Each returns false with errno set: to ESRCH when the thread is gone. */
bool task_read_schedstat(struct task *task, struct proc_schedstat *schedstat);
bool task_read_sched(struct task *task, struct proc_sched *sched);
bool task_read_stat(struct task *task, struct proc_stat *stat);
bool task_read_syscall(struct task *task, struct proc_syscall *syscall);

/* How often it has given up its CPU to wait. */
bool task_read_sleeps(const struct task *task, uint64_t *sleeps);

/* Also true when that cannot be found out. */
bool task_is_filtered(const struct task *task);
