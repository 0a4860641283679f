#include "sampler/capture/task.h"

#include "sampler/capture/perf.h"
#include "sampler/capture/switches.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

struct target *target_create(pid_t pid, atomic_long *spare_descriptors)
{
    struct proc_stat stat;
    clockid_t clock;
    if (!proc_read_stat(pid, pid, &stat) || clock_getcpuclockid(pid, &clock))
        return NULL;
    struct target *target = NEW(struct target);
    target->pid = pid;
    target->start_ticks = stat.start_ticks;
    target->clock = clock;
    sched_getaffinity(pid, sizeof target->cpus, &target->cpus);
    target->spare_descriptors = spare_descriptors;
    return target;
}

static void destroy_all(task_list *list)
{
    VECTOR_FOR_EACH (task, list)
        task_destroy(*task);
    VECTOR_DEINIT(list);
}

void target_destroy(struct target *target)
{
    if (!target)
        return;
    destroy_all(&target->active);
    destroy_all(&target->dormant);
    destroy_all(&target->newborn);
    table_deinit(&target->tasks);
    watch_deinit(&target->watch);
    free(target);
}

static struct task *task_create(struct target *target, pid_t tid)
{
    struct task *task = NEW(struct task);
    task->target = target;
    task->tid = tid;
    task->cpu = -1;
    task->in_shot = true;
    for (size_t i = 0; i < TASK_FILES; i++)
        task->fds[i] = -1;
    return task;
}

static void close_file(struct task *task, enum task_file file)
{
    if (task->fds[file] < 0)
        return;
    close(task->fds[file]);
    task->fds[file] = -1;
    ++*task->target->spare_descriptors;
}

void task_rest(struct task *task)
{
    close_file(task, TASK_STAT);
    close_file(task, TASK_SYSCALL);
    close_file(task, TASK_SCHED);
    if (task->log_tried)
        task_end_perf(task);
    task->log_tried = false;
    /* Active tasks make better use of the last few. */
    if (*task->target->spare_descriptors < 256)
        close_file(task, TASK_SCHEDSTAT);
}

void task_end_perf(struct task *task)
{
    perf_ring_destroy(task->perf);
    switch_log_destroy(task->switches);
    task->perf = NULL;
    task->switches = NULL;
}

void task_destroy(struct task *task)
{
    if (!task)
        return;
    task_rest(task);
    close_file(task, TASK_SCHEDSTAT);
    task_end_perf(task);
    free(task);
}

/* An exited leader stays listed, and lives again if another thread calls execve. */
static bool is_zombie_leader(const struct target *target, pid_t tid)
{
    struct proc_stat stat;
    return tid == target->pid && proc_read_stat(tid, tid, &stat) && proc_has_exited(&stat);
}

bool target_list_threads(struct target *target)
{
    pid_list tids = {0};
    bool exists = proc_list(target->pid, &tids), verified = false;
    for (size_t i = 0; exists && i < tids.count; i++) {
        pid_t tid = tids.items[i];
        if (table_find(&target->tasks, &tid, sizeof tid) || is_zombie_leader(target, tid))
            continue;
        if (!verified)
            exists = verified = proc_is_process(target->pid, target->start_ticks);
        if (!exists)
            break;
        table_get(&target->tasks, &tid, sizeof tid, 0, NULL);
        VECTOR_PUSH(&target->newborn, task_create(target, tid));
    }
    VECTOR_DEINIT(&tids);
    return exists;
}

static bool read_file(struct task *task, enum task_file file, char *text, size_t size)
{
    static const char *const names[] = {"schedstat", "stat", "syscall", "sched"};
    if (task->fds[file] >= 0)
        return proc_reread(task->fds[file], text, size);
    int fd = proc_open(task->target->pid, task->tid, names[file]);
    if (fd < 0) {
        errno = errno == ENOENT ? ESRCH : errno;
        return false;
    }
    bool read = proc_reread(fd, text, size);
    if (read && task->in_shot && *task->target->spare_descriptors > 0) {
        --*task->target->spare_descriptors;
        task->fds[file] = fd;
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

/* Kernels that keep no schedstat, or only zeroes in it, still count context switches. */
static bool read_switches(struct task *task, struct proc_schedstat *schedstat)
{
    char text[PROC_STATUS_SIZE];
    uint64_t voluntary = 0, involuntary = 0;
    if (!proc_read(task->target->pid, task->tid, "status", text, sizeof text)) {
        errno = errno == ENOENT ? ESRCH : errno;
        return false;
    }
    parse_field(text, "voluntary_ctxt_switches", 10, &voluntary);
    parse_field(text, "nonvoluntary_ctxt_switches", 10, &involuntary);
    *schedstat = (struct proc_schedstat){.runs = voluntary + involuntary};
    return true;
}

bool task_read_schedstat(struct task *task, struct proc_schedstat *schedstat)
{
    char text[80];
    bool read = read_file(task, TASK_SCHEDSTAT, text, sizeof text);
    if (!read && task->fds[TASK_SCHEDSTAT] >= 0)
        return false;
    return (read && parse_schedstat(text, schedstat) && schedstat->runs) ||
           read_switches(task, schedstat);
}

bool task_read_sched(struct task *task, struct proc_sched *sched)
{
    char text[4096];
    return read_file(task, TASK_SCHED, text, sizeof text) && parsed(parse_sched(text, sched));
}

bool task_read_sleeps(const struct task *task, uint64_t *sleeps)
{
    char text[PROC_STATUS_SIZE];
    return proc_read(task->target->pid, task->tid, "status", text, sizeof text) &&
           parse_field(text, "voluntary_ctxt_switches", 10, sleeps);
}

bool task_read_stat(struct task *task, struct proc_stat *stat)
{
    char text[1024];
    if (!read_file(task, TASK_STAT, text, sizeof text) || !parsed(parse_stat(text, stat)))
        return false;
    if (!task->start_ticks)
        task->start_ticks = stat->start_ticks;
    errno = ESRCH;
    return !proc_has_exited(stat) && stat->start_ticks == task->start_ticks;
}

bool task_read_syscall(struct task *task, struct proc_syscall *syscall)
{
    char text[256];
    return read_file(task, TASK_SYSCALL, text, sizeof text) && parsed(parse_syscall(text, syscall));
}

bool task_is_filtered(const struct task *task)
{
    uint64_t mode = 1;
    proc_read_status(task->target->pid, task->tid, "Seccomp", 10, &mode);
    return mode;
}
