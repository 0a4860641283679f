/* Reads a process's files in /proc. On failure errno says why. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "sampler/proc/parse.h"

#include <stdio.h>

#define PROC_STATUS_SIZE 16384 /* the masks of CPUs and nodes and the groups can be long */

/* Fails unless the ids in /proc are those that our system calls take. */
struct error *proc_check_mount(void);

/* Each of these takes a `tid` of 0 for the file of the whole process. */
int proc_open(pid_t pid, pid_t tid, const char *file);
FILE *proc_open_stream(pid_t pid, pid_t tid, const char *file);
bool proc_read(pid_t pid, pid_t tid, const char *file, char *text, size_t size);
bool proc_read_link(pid_t pid, pid_t tid, const char *file, char *text, size_t size);
bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat);
bool proc_read_status(pid_t pid, pid_t tid, const char *key, int base, uint64_t *value);
bool proc_read_switches(pid_t pid, pid_t tid, uint64_t *voluntary, uint64_t *involuntary);

typedef VECTOR(char) block;
#define AUTO_BLOCK __attribute__((cleanup(block_deinit))) block

static inline void block_deinit(block *bytes)
{
    VECTOR_DEINIT(bytes);
}

/* A file of any length, up to `limit` bytes. A zero follows them, unless it cannot be opened. */
block proc_read_block(pid_t pid, pid_t tid, const char *file, size_t limit);

/* Reads an open file from its start, and ends the text with a zero. */
bool proc_reread(int fd, char *text, size_t size);
/* A number from a file such as a sysctl's, or -1. */
long proc_read_setting(const char *path);
/* Opens the kernel's own /proc/loadavg, and refuses the made-up one that a container may have. */
int proc_open_load(void);
/* How many threads of the machine are runnable by that file, or -1. */
long proc_count_runnable(int load);
/* The latest pid that was given out by that file, or 0. */
pid_t proc_last_pid(int load);

typedef VECTOR(pid_t) pid_list;

/* Replaces the list with the threads of `pid`, or with every process if that is 0. */
bool proc_list(pid_t pid, pid_list *list);
/* Appends the children of one thread, the oldest first, as far as a page of text lists them. */
void proc_add_children(pid_t pid, pid_t tid, pid_list *list);
/* The youngest of its threads if it has just `count`, or else 0. Far cheaper than a list. */
pid_t proc_youngest_thread(pid_t pid, size_t count);
/* Whether the pid still means the process that started then. */
bool proc_is_process(pid_t pid, uint64_t start_ticks);
/* The leader if it lives, since its files are empty otherwise; or another thread; or 0. */
pid_t proc_live_thread(pid_t pid);

/* Asks no file server, which may be what hangs the target. */
bool proc_is_fifo(pid_t pid, pid_t tid, int fd);

static inline bool proc_has_exited(const struct proc_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}
