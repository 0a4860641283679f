/* A thread's files in /proc, which are kept open for as long as there are descriptors to spare. */
#pragma once

#include "sampler/proc/files.h"

enum thread_file {
    THREAD_SCHEDSTAT,
    THREAD_STAT,
    THREAD_SYSCALL,
    THREAD_SCHED,
    THREAD_FILES,
};

struct thread_files {
    pid_t pid, tid;
    uint64_t start_ticks;  /* 0 until its `stat` has been read */
    bool keep_open;        /* those that are opened from now on */
    int fds[THREAD_FILES]; /* or -1 */
};

/* How many descriptors the capture process may keep open to save time. */
void spare_descriptors_set(long count);
bool spare_descriptors_take(void);
void spare_descriptors_return(void);

void thread_files_init(struct thread_files *files, pid_t pid, pid_t tid);
void thread_files_deinit(struct thread_files *files);
/* Closes what a dormant thread does not need. */
void thread_files_rest(struct thread_files *files);
void thread_files_wake(struct thread_files *files);

/* If so, a thread whose `schedstat` counts no run has never had a CPU. */
bool kernel_keeps_schedstat(void);

/* Each returns false with errno set: to ESRCH when the thread is gone. */
bool thread_read_schedstat(struct thread_files *files, struct proc_schedstat *schedstat);
bool thread_read_sched(struct thread_files *files, struct proc_sched *sched);
bool thread_read_stat(struct thread_files *files, struct proc_stat *stat);
bool thread_read_syscall(struct thread_files *files, struct proc_syscall *syscall);
