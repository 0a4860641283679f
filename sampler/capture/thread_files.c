#include "sampler/capture/thread_files.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define KEPT_FOR_ACTIVE_THREADS 256 /* which make better use of the last few descriptors */

static atomic_long spare_descriptors;

void spare_descriptors_set(long count)
{
    spare_descriptors = count;
}

bool spare_descriptors_take(void)
{
    if (spare_descriptors <= 0)
        return false;
    spare_descriptors--;
    return true;
}

void spare_descriptors_return(void)
{
    spare_descriptors++;
}

void thread_files_init(struct thread_files *files, pid_t pid, pid_t tid)
{
    *files = (struct thread_files){pid, tid, .keep_open = true};
    for (size_t i = 0; i < THREAD_FILES; i++)
        files->fds[i] = -1;
}

static void close_file(struct thread_files *files, enum thread_file file)
{
    if (files->fds[file] < 0)
        return;
    close(files->fds[file]);
    files->fds[file] = -1;
    spare_descriptors_return();
}

void thread_files_rest(struct thread_files *files)
{
    for (enum thread_file file = 0; file < THREAD_FILES; file++)
        if (file != THREAD_SCHEDSTAT)
            close_file(files, file);
    if (spare_descriptors < KEPT_FOR_ACTIVE_THREADS)
        close_file(files, THREAD_SCHEDSTAT);
    files->keep_open = false;
}

void thread_files_wake(struct thread_files *files)
{
    files->keep_open = true;
}

void thread_files_deinit(struct thread_files *files)
{
    for (enum thread_file file = 0; file < THREAD_FILES; file++)
        close_file(files, file);
}

static bool failed_to_open(void)
{
    errno = errno == ENOENT ? ESRCH : errno;
    return false;
}

static bool read_file(struct thread_files *files, enum thread_file file, char *text, size_t size)
{
    static const char *const names[] = {"schedstat", "stat", "syscall", "sched"};
    if (files->fds[file] >= 0)
        return proc_reread(files->fds[file], text, size);
    int fd = proc_open(files->pid, files->tid, names[file]);
    if (fd < 0)
        return failed_to_open();
    bool read = proc_reread(fd, text, size);
    if (read && files->keep_open && spare_descriptors_take()) {
        files->fds[file] = fd;
    } else {
        int failure = errno;
        close(fd);
        errno = failure;
    }
    return read;
}

static bool parsed(bool success)
{
    if (!success)
        errno = EINVAL;
    return success;
}

bool kernel_keeps_schedstat(void)
{
    static atomic_int known; /* 1 if it does, -1 if not */
    if (!known) {
        char text[80];
        struct proc_schedstat own;
        bool read = proc_read(getpid(), 0, "schedstat", text, sizeof text);
        known = read && parse_schedstat(text, &own) && own.runs ? 1 : -1;
    }
    return known > 0;
}

bool thread_read_schedstat(struct thread_files *files, struct proc_schedstat *schedstat)
{
    char text[80];
    bool read = read_file(files, THREAD_SCHEDSTAT, text, sizeof text);
    if (!read && files->fds[THREAD_SCHEDSTAT] >= 0)
        return false;
    if (read && parse_schedstat(text, schedstat) && (schedstat->runs || kernel_keeps_schedstat()))
        return true;
    /* Kernels that keep no schedstat, or only zeroes in it, still count context switches. */
    uint64_t voluntary, involuntary;
    if (!proc_read_switches(files->pid, files->tid, &voluntary, &involuntary))
        return failed_to_open();
    *schedstat = (struct proc_schedstat){.runs = voluntary + involuntary};
    return true;
}

bool thread_read_sched(struct thread_files *files, struct proc_sched *sched)
{
    char text[4096];
    return read_file(files, THREAD_SCHED, text, sizeof text) && parsed(parse_sched(text, sched));
}

bool thread_read_stat(struct thread_files *files, struct proc_stat *stat)
{
    char text[1024];
    if (!read_file(files, THREAD_STAT, text, sizeof text) || !parsed(parse_stat(text, stat)))
        return false;
    if (!files->start_ticks)
        files->start_ticks = stat->start_ticks;
    errno = ESRCH;
    return !proc_has_exited(stat) && stat->start_ticks == files->start_ticks;
}

bool thread_read_syscall(struct thread_files *files, struct proc_syscall *syscall)
{
    char text[256];
    return read_file(files, THREAD_SYSCALL, text, sizeof text) &&
           parsed(parse_syscall(text, syscall));
}
