#include "sampler/target/files.h"

#include "base/memory.h"
#include "sampler/proc/descriptor_limit.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MAX_STEPS = 2048 /* components looked up for one path, which ends a loop of links */
};

static bool fail(int number)
{
    errno = number;
    return false;
}

/* Files of the kernel's own file systems look regular, but opening or mapping one can act. */
static bool is_plain_file(int path_fd)
{
    struct stat status;
    struct statfs system;
    return (fstat(path_fd, &status) == 0 && S_ISREG(status.st_mode) &&
            fstatfs(path_fd, &system) == 0 && system.f_type != PROC_SUPER_MAGIC &&
            system.f_type != SYSFS_MAGIC && system.f_type != DEBUGFS_MAGIC &&
            system.f_type != TRACEFS_MAGIC) ||
           fail(ENOEXEC);
}

int file_reopen(int path_fd)
{
    if (path_fd < 0 || !is_plain_file(path_fd))
        return -1;
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", path_fd);
    /* Without O_NONBLOCK, the owner's lease on the file would hold us for 45 s. */
    return descriptor_limit_watch(open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

/* openat2 does this with RESOLVE_IN_ROOT, but only since Linux 5.6. */
struct resolver {
    struct file_access access;
    bool check_modes; /* the kernel is not checking as the user */
    int fd;           /* O_PATH, of `done` */
    struct stat status;
    char done[PATH_MAX]; /* has no link and no ".." */
    char rest[PATH_MAX];
};

static bool move_to(struct resolver *resolver, int fd)
{
    if (descriptor_limit_watch(fd) < 0)
        return false;
    cleanup_close(&resolver->fd);
    resolver->fd = fd;
    return fstat(fd, &resolver->status) == 0;
}

/* Starts again from the root, since the kernel's ".." could lead out of it. */
static bool restart(struct resolver *resolver, const char *folder, const char *middle,
                    const char *rest)
{
    if (snprintf(resolver->rest, PATH_MAX, "%s/%s/%s", folder, middle, rest) >= PATH_MAX)
        return fail(ENAMETOOLONG);
    resolver->done[0] = '\0';
    int root = resolver->access.root_fd;
    return move_to(resolver,
                   root < 0 ? open("/", O_PATH | O_CLOEXEC) : fcntl(root, F_DUPFD_CLOEXEC, 0));
}

static bool follow_link(struct resolver *resolver, const char *rest)
{
    const struct credentials *user = resolver->access.user;
    uid_t owner = resolver->status.st_uid;
    if (resolver->access.trusted_links_only && owner && owner != (user ? user->uid : geteuid()))
        return fail(EACCES);
    char target[PATH_MAX] = "";
    return readlinkat(resolver->fd, "", target, sizeof target - 1) > 0 &&
           restart(resolver, target[0] == '/' ? "" : resolver->done, target, rest);
}

static bool mode_permits(const struct resolver *resolver, mode_t wanted)
{
    return !resolver->check_modes ||
           credentials_permit(resolver->access.user, &resolver->status, wanted) || fail(EACCES);
}

/* Takes the first component off the path that remains. */
static bool resolve_component(struct resolver *resolver)
{
    char path[PATH_MAX];
    char *after = memcpy(path, resolver->rest, strlen(resolver->rest) + 1);
    const char *name = strsep(&after, "/"), *rest = after ? after + strspn(after, "/") : "";
    memcpy(resolver->rest, rest, strlen(rest) + 1);
    if (!*name || strcmp(name, ".") == 0)
        return true;
    if (strcmp(name, "..") == 0) {
        char *last = strrchr(resolver->done, '/');
        *(last ? last : resolver->done) = '\0';
        return restart(resolver, resolver->done, "", rest);
    }
    if (!mode_permits(resolver, S_IXOTH) ||
        !move_to(resolver, openat(resolver->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)))
        return false;
    if (S_ISLNK(resolver->status.st_mode))
        return follow_link(resolver, rest);
    size_t used = strlen(resolver->done), room = PATH_MAX - used;
    return (size_t)snprintf(resolver->done + used, room, "/%s", name) < room || fail(ENAMETOOLONG);
}

static bool resolve(struct resolver *resolver, const char *path)
{
    if (!restart(resolver, "", "", path))
        return false;
    for (unsigned steps = 0; resolver->rest[0]; steps++)
        if (steps == MAX_STEPS ? !fail(ELOOP) : !resolve_component(resolver))
            return false;
    const struct stat *expected = resolver->access.expected, *found = &resolver->status;
    if (expected && (found->st_dev != expected->st_dev || found->st_ino != expected->st_ino))
        return fail(ENOENT);
    return mode_permits(resolver, S_IROTH);
}

int file_open(struct file_access access, const char *path)
{
    struct saved_credentials saved = {0};
    struct resolver resolver = {.access = access, .fd = -1};
    resolver.check_modes = access.user && !credentials_assume(access.user, &saved);
    int fd = resolve(&resolver, path) ? file_reopen(resolver.fd) : -1, failure = errno;
    credentials_restore(&saved);
    cleanup_close(&resolver.fd);
    errno = failure;
    return fd;
}
