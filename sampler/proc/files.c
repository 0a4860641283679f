#include "sampler/proc/files.h"

#include "sampler/proc/descriptor_limit.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

struct path {
    char text[96];
};

static struct path path_of(pid_t pid, pid_t tid, const char *file)
{
    struct path path;
    if (tid)
        snprintf(path.text, sizeof path.text, "/proc/%d/task/%d/%s", pid, tid, file);
    else
        snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, file);
    return path;
}

/* Our id may be the same in two namespaces, but NSpid has it once for each, from that of /proc. */
static bool is_of_our_namespace(void)
{
    char status[PROC_STATUS_SIZE];
    uint64_t pid;
    AUTO_CLOSE int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno != ENOENT;
    if (!proc_reread(fd, status, sizeof status) || !parse_field(status, "Pid", 10, &pid))
        return true;
    const char *ids = strstr(status, "\nNSpid:\t");
    ids = ids ? ids + strlen("\nNSpid:\t") : "";
    return pid == (uint64_t)getpid() && ids[strcspn(ids, "\t\n")] != '\t';
}

struct error *proc_check_mount(void)
{
    struct statfs system;
    if (is_of_our_namespace())
        return NULL;
    if (statfs("/proc", &system) || system.f_type != PROC_SUPER_MAGIC)
        return error_create(ERROR_FAILED, "/proc is not mounted, and stackshot reads processes "
                                          "there; mount it with `mount -t proc proc /proc`");
    return error_create(ERROR_FAILED,
                        "/proc belongs to another pid namespace, so its ids mean other processes; "
                        "start stackshot with `unshare --mount-proc`, or run it outside the "
                        "container, with the pid that the target has there");
}

int proc_open(pid_t pid, pid_t tid, const char *file)
{
    struct path path = path_of(pid, tid, file);
    return descriptor_limit_watch(open(path.text, O_RDONLY | O_CLOEXEC));
}

FILE *proc_open_stream(pid_t pid, pid_t tid, const char *file)
{
    int fd = proc_open(pid, tid, file);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
    if (!stream)
        cleanup_close(&fd);
    return stream;
}

bool proc_reread(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
    return length >= 0;
}

bool proc_read(pid_t pid, pid_t tid, const char *file, char *text, size_t size)
{
    AUTO_CLOSE int fd = proc_open(pid, tid, file);
    text[0] = '\0';
    return fd >= 0 && proc_reread(fd, text, size);
}

block proc_read_block(pid_t pid, pid_t tid, const char *file, size_t limit)
{
    enum {
        STEP = 8192
    };
    block bytes = {0};
    AUTO_CLOSE int fd = proc_open(pid, tid, file);
    for (ssize_t length = 1; fd >= 0 && length > 0 && bytes.count < limit;) {
        size_t step = limit - bytes.count < STEP ? limit - bytes.count : STEP;
        VECTOR_RESERVE(&bytes, bytes.count + step + 1);
        length = read(fd, bytes.items + bytes.count, step);
        bytes.count += length > 0 ? (size_t)length : 0;
    }
    return bytes;
}

bool proc_read_link(pid_t pid, pid_t tid, const char *file, char *text, size_t size)
{
    struct path path = path_of(pid, tid, file);
    ssize_t length = readlink(path.text, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    char text[1024];
    return proc_read(pid, tid, "stat", text, sizeof text) && parse_stat(text, stat);
}

bool proc_read_status(pid_t pid, pid_t tid, const char *key, int base, uint64_t *value)
{
    char text[PROC_STATUS_SIZE];
    return proc_read(pid, tid, "status", text, sizeof text) && parse_field(text, key, base, value);
}

bool proc_read_switches(pid_t pid, pid_t tid, uint64_t *voluntary, uint64_t *involuntary)
{
    char text[PROC_STATUS_SIZE];
    if (!proc_read(pid, tid, "status", text, sizeof text))
        return false;
    *voluntary = *involuntary = 0;
    parse_field(text, "voluntary_ctxt_switches", 10, voluntary);
    parse_field(text, "nonvoluntary_ctxt_switches", 10, involuntary);
    return true;
}

long proc_read_setting(const char *path)
{
    char text[32];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && proc_reread(fd, text, sizeof text) ? strtol(text, NULL, 10) : -1;
}

int proc_open_load(void)
{
    int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    struct statfs system;
    if (fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        return fd;
    cleanup_close(&fd);
    return -1;
}

long proc_count_runnable(int load)
{
    char text[128];
    uint64_t runnable;
    return proc_reread(load, text, sizeof text) && parse_runnable(text, &runnable) ? (long)runnable
                                                                                   : -1;
}

pid_t proc_last_pid(int load)
{
    char text[128];
    const char *last = proc_reread(load, text, sizeof text) ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

bool proc_list(pid_t pid, pid_list *list)
{
    list->count = 0;
    struct path path = path_of(pid, 0, "task");
    DIR *directory = opendir(pid ? path.text : "/proc");
    if (!directory) {
        descriptor_limit_watch(-1);
        return false;
    }
    for (struct dirent *entry; (entry = readdir(directory));) {
        pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
        if (number > 0)
            VECTOR_PUSH(list, number);
    }
    closedir(directory);
    return true;
}

void proc_add_children(pid_t pid, pid_t tid, pid_list *list)
{
    char text[4096], *end;
    proc_read(pid, tid, "children", text, sizeof text);
    for (const char *at = text;; at = end) {
        long child = strtol(at, &end, 10);
        if (child <= 0 || *end != ' ')
            return;
        VECTOR_PUSH(list, (pid_t)child);
    }
}

pid_t proc_youngest_thread(pid_t pid, size_t count)
{
    /* They are listed in the order of their births, after "." and "..". */
    AUTO_CLOSE int directory = proc_open(pid, 0, "task");
    struct dirent64 entry;
    if (directory < 0 || lseek(directory, (off_t)count + 1, SEEK_SET) < 0)
        return 0;
    long size = syscall(SYS_getdents64, directory, &entry, sizeof entry);
    return size > 0 && size == entry.d_reclen ? (pid_t)strtol(entry.d_name, NULL, 10) : 0;
}

bool proc_is_process(pid_t pid, uint64_t start_ticks)
{
    struct proc_stat stat;
    return proc_read_stat(pid, pid, &stat) && stat.start_ticks == start_ticks;
}

static bool is_alive(pid_t pid, pid_t tid)
{
    struct proc_stat stat;
    return proc_read_stat(pid, tid, &stat) && !proc_has_exited(&stat);
}

pid_t proc_live_thread(pid_t pid)
{
    if (is_alive(pid, pid))
        return pid;
    pid_list threads = {0};
    proc_list(pid, &threads);
    pid_t found = 0;
    for (size_t i = 0; i < threads.count && !found; i++)
        if (is_alive(pid, threads.items[i]))
            found = threads.items[i];
    VECTOR_DEINIT(&threads);
    return found;
}

bool proc_is_fifo(pid_t pid, pid_t tid, int fd)
{
    char file[32];
    snprintf(file, sizeof file, "fd/%d", fd);
    struct path path = path_of(pid, tid, file);
    struct statx status;
    return statx(AT_FDCWD, path.text, AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
           S_ISFIFO(status.stx_mode);
}
