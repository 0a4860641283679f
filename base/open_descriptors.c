#include "base/open_descriptors.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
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
