#include "cli/launch/descriptors.h"

#include "cli/files/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool descriptor_is_stream(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static bool has_posix_lock(int fd)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fdinfo/%d", fd);
    AUTO_CLOSE int info = open(path, O_RDONLY | O_CLOEXEC);
    char text[4096] = "";
    return info >= 0 && read(info, text, sizeof text - 1) > 0 && strstr(text, ": POSIX ");
}

void descriptors_list_locked(descriptor_list *list)
{
    descriptor_list all = {0};
    descriptors_list_open(&all);
    VECTOR_FOR_EACH (fd, &all) {
        struct stat locked, status;
        if (!has_posix_lock(*fd) || fstat(*fd, &locked))
            continue;
        VECTOR_FOR_EACH (other, &all)
            if (fstat(*other, &status) == 0 && same_file(&locked, &status) &&
                !descriptors_include(list, *other))
                VECTOR_PUSH(list, *other);
    }
    VECTOR_DEINIT(&all);
}

/* By the link's text, which asks no file server. */
static bool links_to(int directory, const char *name, const char *file)
{
    char link[PATH_MAX];
    ssize_t length = readlinkat(directory, name, link, sizeof link);
    if (length < 0)
        return errno == EACCES || errno == EPERM;
    return (size_t)length == strlen(file) && memcmp(link, file, (size_t)length) == 0;
}

bool descriptor_is_shared(int fd, pid_t pid, pid_t tid)
{
    char path[64], file[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (readlink(path, file, sizeof file - 1) < 0)
        return true;
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", pid, tid, fd);
    if (links_to(AT_FDCWD, path, file))
        return true;
    *strrchr(path, '/') = '\0';
    DIR *directory = opendir(path);
    if (!directory)
        return true;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(directory));)
        found = links_to(dirfd(directory), entry->d_name, file);
    closedir(directory);
    return found;
}
