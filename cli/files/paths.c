#include "cli/files/paths.h"

#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

bool path_is_open_as(const char *path, int fd)
{
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(fd, &opened) == 0 && same_file(&named, &opened);
}

int path_descriptor(const char *path)
{
    const char *name = text_base_name(path);
    if (text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/")) {
        int fd = (int)strtol(name, NULL, 10);
        return path_is_open_as(path, fd) ? fd : -1;
    }
    if (path_is_open_as(path, STDOUT_FILENO))
        return STDOUT_FILENO;
    return path_is_open_as(path, STDERR_FILENO) ? STDERR_FILENO : -1;
}

bool path_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_means_directory(const char *path)
{
    return text_ends_with(path, "/") || path_is_directory(path);
}

char *path_join(const char *directory, const char *name)
{
    return xasprintf("%s%s%s", directory, text_ends_with(directory, "/") ? "" : "/", name);
}

char *path_resolve(const char *path)
{
    /* A loop of links ends here, with ELOOP. */
    char *whole = realpath(path, NULL);
    if (whole || errno != ENOENT)
        return whole;

    const char *name = text_base_name(path);
    AUTO_FREE char *parent = name == path ? xstrdup(".") : xstrndup(path, (size_t)(name - path));
    AUTO_FREE char *directory = realpath(parent, NULL);
    if (!directory)
        return NULL;
    char link[PATH_MAX] = "";
    if (readlink(path, link, sizeof link - 1) < 0)
        return path_join(directory, name);
    AUTO_FREE char *next = link[0] == '/' ? xstrdup(link) : path_join(directory, link);
    return path_resolve(next);
}

int path_make_directories(const char *path, mode_t mode)
{
    for (const char *end = path; *end;) {
        end += strspn(end, "/");
        end += strcspn(end, "/");
        AUTO_FREE char *part = xstrndup(path, (size_t)(end - path));
        int number = mkdir(part, mode) ? errno : 0;
        if (number && !path_is_directory(part))
            return number == EEXIST ? ENOTDIR : number;
    }
    return 0;
}
