#include "cli/launch/descriptors.h"

#include "cli/files/paths.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PROBED_WITHOUT_PROC 1024

void descriptors_list_open(descriptor_list *list)
{
    DIR *directory = opendir("/proc/self/fd");
    if (!directory) {
        for (int fd = 0; fd < PROBED_WITHOUT_PROC; fd++)
            if (fcntl(fd, F_GETFD) >= 0)
                VECTOR_PUSH(list, fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (isdigit((unsigned char)entry->d_name[0]) && fd != dirfd(directory))
            VECTOR_PUSH(list, fd);
    }
    closedir(directory);
}

static bool is_among(int fd, const int *others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (others[i] == fd)
            return true;
    return false;
}

bool descriptors_include(const descriptor_list *list, int fd)
{
    return is_among(fd, list->items, list->count);
}

void descriptor_release(int fd)
{
    AUTO_CLOSE int null = fd <= STDERR_FILENO ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    if (null < 0 || dup3(null, fd, O_CLOEXEC) < 0)
        close(fd);
}

static void release(bool inherited_only, const int *kept, size_t count)
{
    descriptor_list all = {0};
    descriptors_list_open(&all);
    VECTOR_FOR_EACH (fd, &all)
        if (!is_among(*fd, kept, count) && !(inherited_only && (fcntl(*fd, F_GETFD) & FD_CLOEXEC)))
            descriptor_release(*fd);
    VECTOR_DEINIT(&all);
}

void descriptors_release_inherited(const int *kept, size_t count)
{
    release(true, kept, count);
}

void descriptors_release_all(const int *kept, size_t count)
{
    release(false, kept, count);
}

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
