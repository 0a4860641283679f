#include "cli/files/prune.h"

#include "aggregate/recording/recording.h"
#include "base/clock.h"
#include "cli/files/destination.h"
#include "cli/files/paths.h"
#include "cli/terminal/message.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

/* What destination_init_unique makes: the time, the host, the pid and a nonce. */
#define UNIQUE_NAME "^[0-9]{8}T[0-9]{6}Z-[^./]*-[0-9]+-[0-9a-f]{6}\\" RECORDING_SUFFIX "$"

static bool is_old_file_of_mine(const struct stat *file, int64_t limit_ns)
{
    return S_ISREG(file->st_mode) && file->st_uid == geteuid() &&
           file->st_mtim.tv_sec <= limit_ns / SECOND &&
           (file->st_mtim.tv_sec < limit_ns / SECOND || file->st_mtim.tv_nsec < limit_ns % SECOND);
}

static bool is_old_recording(int directory, const char *name, int64_t limit_ns)
{
    struct stat named, opened;
    if (fstatat(directory, name, &named, AT_SYMLINK_NOFOLLOW) ||
        !is_old_file_of_mine(&named, limit_ns))
        return false;
    AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &opened) || !same_file(&named, &opened))
        return false;
    char start[RECORDING_START];
    ssize_t size = read(fd, start, sizeof start);
    return size > 0 && recording_recognise(start, (size_t)size);
}

/*
 * In a directory that a thousand nodes share, a stat of every file by each would burden the file
 * server. So another host's file is left alone until the time in its name is old too.
 */
static bool may_be_old(const char *name, const char *limit, const char *host)
{
    const char *after_time = strchr(name, '-') + 1;
    size_t length = strlen(host);
    return strncmp(name, limit, strlen(limit)) <= 0 ||
           (strncmp(after_time, host, length) == 0 && after_time[length] == '-');
}

static void prune_directory(const char *path, const regex_t *unique, int64_t limit_ns)
{
    DIR *directory = opendir(path);
    if (!directory)
        return;
    AUTO_FREE char *limit = unique_name_time(limit_ns / SECOND), *host = unique_name_host();
    int failure = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const char *name = entry->d_name;
        /* Another node may be pruning too. */
        if (regexec(unique, name, 0, NULL, 0) == 0 && may_be_old(name, limit, host) &&
            is_old_recording(dirfd(directory), name, limit_ns) &&
            unlinkat(dirfd(directory), name, 0) && errno != ENOENT && errno != ESTALE)
            failure = errno;
    }
    closedir(directory);
    if (failure)
        message("cannot remove old recordings from %s: %s", path, strerror(failure));
}

struct error *prune_check(const struct options *options)
{
    VECTOR_FOR_EACH (path, &options->outputs.words)
        if (path_means_directory(*path))
            return NULL;
    return options->keep_ns ? error_create(ERROR_USAGE, "--keep needs a directory: -o DIR/") : NULL;
}

void prune_outputs(const struct options *options)
{
    regex_t unique;
    if (!options->keep_ns || regcomp(&unique, UNIQUE_NAME, REG_EXTENDED | REG_NOSUB))
        return;
    int64_t limit_ns = clock_read(CLOCK_REALTIME) - options->keep_ns;
    VECTOR_FOR_EACH (path, &options->outputs.words)
        if (path_means_directory(*path))
            prune_directory(*path, &unique, limit_ns);
    regfree(&unique);
}
