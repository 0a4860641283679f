#include "sampler/target/live.h"

#include "sampler/proc/descriptor_limit.h"
#include "sampler/proc/files.h"
#include "sampler/target/user_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

_Static_assert(sizeof(struct memory_range) == sizeof(struct iovec) &&
                   offsetof(struct memory_range, size) == offsetof(struct iovec, iov_len),
               "the kernel takes ranges as they are");

static size_t read_memory(const struct target_reader *target, const struct memory_range *ranges,
                          size_t count, void *bytes)
{
    struct iovec local = {bytes, 0};
    for (size_t i = 0; i < count; i++)
        local.iov_len += ranges[i].size;
    const struct iovec *remote = (const void *)ranges;
    ssize_t size = process_vm_readv(target->tid, &local, 1, remote, count, 0);
    if (size < 0 && errno == ESRCH && target->tid != target->pid)
        size = process_vm_readv(target->pid, &local, 1, remote, count, 0);
    return size < 0 ? 0 : (size_t)size;
}

static bool read_maps_of(pid_t tid, enum maps_filter filter, struct maps *maps)
{
    AUTO_CLOSE int fd = proc_open(tid, 0, "maps");
    return fd >= 0 && maps_read(fd, filter, maps);
}

static bool read_maps(const struct target_reader *target, enum maps_filter filter,
                      struct maps *maps)
{
    return read_maps_of(target->tid, filter, maps) ||
           (target->tid != target->pid && read_maps_of(target->pid, filter, maps));
}

static bool read_threads(const struct target_reader *target, pid_t **tids, size_t *count)
{
    pid_list list = {0};
    bool listed = proc_list(target->pid, &list);
    *tids = list.items;
    *count = list.count;
    return listed;
}

struct path {
    char text[96];
};

/* Only /proc/TID has map_files; /proc/PID/task/TID does not. */
static struct path path_of(const struct target_reader *target, const char *file)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/%d", target->tid);
    pid_t id = target->tid == target->pid || !access(path.text, F_OK) ? target->tid : target->pid;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", id, file);
    return path;
}

static struct path link_to(const struct target_reader *target, const struct mapping *mapping)
{
    char file[48];
    snprintf(file, sizeof file, "map_files/%jx-%jx", (uintmax_t)mapping->start,
             (uintmax_t)mapping->end);
    return path_of(target, file);
}

static int open_path(struct path path)
{
    return descriptor_limit_watch(open(path.text, O_PATH | O_CLOEXEC));
}

/* Anyone who may read the maps may read these links, though only root may follow them. */
static bool still_maps(const struct target_reader *target, const struct mapping *mapping)
{
    char path[PATH_MAX];
    struct path link = link_to(target, mapping);
    size_t length = strlen(mapping->path);
    return readlink(link.text, path, sizeof path) ==
               (ssize_t)(length + (mapping->deleted ? strlen(" (deleted)") : 0)) &&
           memcmp(path, mapping->path, length) == 0;
}

static int open_mapped(const struct target_reader *target, const struct mapping *mapping)
{
    AUTO_CLOSE int mapped = open_path(link_to(target, mapping));
    AUTO_CLOSE int program = mapped < 0 ? open_path(path_of(target, "exe")) : -1;
    return file_reopen(mapped < 0 ? program : mapped);
}

static int open_root(const struct target_reader *target)
{
    return open_path(path_of(target, "root"));
}

static bool stat_link(const struct target_reader *target, const char *file, struct stat *status)
{
    struct path path = path_of(target, file);
    return stat(path.text, status) == 0;
}

/* Capabilities in another user namespace say little about what they allow in ours. */
static bool shares_user_namespace(const struct target_reader *target)
{
    struct stat ours, its;
    return stat("/proc/self/ns/user", &ours) != 0 ||
           (stat_link(target, "ns/user", &its) && its.st_ino == ours.st_ino);
}

static int open_inside(const struct target_reader *target, const char *path)
{
    if (shares_user_namespace(target))
        return -1;
    struct path link = path_of(target, "ns/user");
    AUTO_CLOSE int namespace = open(link.text, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int root = open_root(target);
    return namespace < 0 || root < 0 ? -1 : user_namespace_open(namespace, root, path);
}

/* NStgid and NSpid list the id in each namespace, the innermost last. */
static pid_t inner_id(const char *status, const char *key, pid_t outer)
{
    const char *line = strstr(status, key);
    const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : outer;
}

static pid_t inner_tid(const struct target_reader *target)
{
    char status[PROC_STATUS_SIZE];
    return proc_read(target->pid, target->tid, "status", status, sizeof status)
               ? inner_id(status, "\nNSpid:", target->tid)
               : 0;
}

static bool identify(const struct target_reader *target, struct target_identity *identity)
{
    char status[PROC_STATUS_SIZE];
    struct credentials user;
    if ((!proc_read(target->pid, target->tid, "status", status, sizeof status) &&
         !proc_read(target->pid, 0, "status", status, sizeof status)) ||
        !credentials_parse(status, &user))
        return false;
    *identity = (struct target_identity){user, inner_id(status, "\nNStgid:", target->pid), {0}};
    if (user.capabilities && !shares_user_namespace(target))
        identity->user.capabilities = 0;
    struct stat mounts, root;
    if (stat_link(target, "ns/mnt", &mounts) && stat_link(target, "root", &root))
        memcpy(identity->root, (uint64_t[]){mounts.st_ino, root.st_dev, root.st_ino},
               sizeof identity->root);
    return true;
}

const struct target_operations live_target_operations = {
    .read = read_memory,
    .read_maps = read_maps,
    .read_threads = read_threads,
    .still_maps = still_maps,
    .identify = identify,
    .inner_tid = inner_tid,
    .open_root = open_root,
    .open_mapped = open_mapped,
    .open_inside = open_inside,
};
