#include "cli/files/destination.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/files/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CREATE_NEW (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)

static const char *cure_for(int number)
{
    switch (number) {
    case ENOENT:
        return "make its directory first";
    case ENOSPC:
    case EDQUOT:
        return "free some space, or write to another file system";
    case EFBIG:
        return "raise the limit on file size (ulimit -f)";
    case EPIPE:
        return "its reader has gone";
    default:
        return "choose another place with -o";
    }
}

struct error *destination_error(struct destination *destination, int number)
{
    destination->failure = number;
    return error_create(ERROR_FAILED, "cannot write %s: %s; %s", destination->label,
                        strerror(number), cure_for(number));
}

static struct error *share_descriptor(struct destination *destination, int fd)
{
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return destination_error(destination, EBADF);
    destination->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return destination->fd < 0 ? destination_error(destination, errno) : NULL;
}

static bool has_final_name(const struct destination *destination)
{
    struct stat partial, final;
    return destination->partial && stat(destination->partial, &partial) == 0 &&
           stat(destination->final, &final) == 0 && same_file(&partial, &final);
}

const char *destination_path(const struct destination *destination)
{
    return destination->partial && !has_final_name(destination) ? destination->partial
                                                                : destination->final;
}

bool destination_is_taken(const struct destination *destination)
{
    return destination->final && access(destination->final, F_OK) == 0 &&
           !has_final_name(destination);
}

static void forget_partial(struct destination *destination)
{
    free(destination->partial);
    destination->partial = NULL;
}

void destination_discard(struct destination *destination)
{
    cleanup_close(&destination->fd);
    destination->fd = -1;
    if (has_final_name(destination))
        unlink(destination->final);
    if (destination->partial)
        unlink(destination->partial);
    forget_partial(destination);
}

struct error *destination_init(struct destination *destination, const char *path)
{
    *destination = (struct destination){.label = xstrdup(path), .fd = -1};
    int shared = path_descriptor(path);
    if (shared >= 0)
        return share_descriptor(destination, shared);

    struct stat status;
    bool exists = stat(path, &status) == 0;
    /* stat, unlike readlink, obeys the kernel's guard against others' links in /tmp. */
    if (!exists && errno != ENOENT)
        return destination_error(destination, errno);
    if (exists && !S_ISREG(status.st_mode)) {
        destination->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
        return destination->fd < 0 ? destination_error(destination, errno) : NULL;
    }
    if ((exists && access(path, W_OK)) || !(destination->final = path_resolve(path)))
        return destination_error(destination, errno);
    predecessor_init(&destination->predecessor, destination->final);
    /* Only trying tells: access() knows nothing of quotas, or of /proc. */
    struct error *error = destination_open(destination, false);
    predecessor_exclude_peers(&destination->predecessor, destination->fd);
    destination_discard(destination);
    return error;
}

struct error *destination_init_stdout(struct destination *destination)
{
    *destination = (struct destination){.label = xstrdup("the standard output"), .fd = -1};
    return share_descriptor(destination, STDOUT_FILENO);
}

char *unique_name_time(time_t time)
{
    char text[32] = "";
    strftime(text, sizeof text, "%Y%m%dT%H%M%SZ", gmtime_r(&time, &(struct tm){0}));
    return xstrdup(text);
}

char *unique_name_host(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return xstrndup(host, strcspn(host, "./"));
}

struct error *destination_init_unique(struct destination *destination, const char *directory)
{
    int number = path_make_directories(directory, 0777);
    if (number) {
        *destination = (struct destination){.label = xstrdup(directory), .fd = -1};
        return destination_error(destination, number);
    }
    AUTO_FREE char *date = unique_name_time(time(NULL)), *host = unique_name_host();
    AUTO_FREE char *name =
        xasprintf("%s-%s-%d-%06x" RECORDING_SUFFIX, date, host, getpid(), name_nonce());
    AUTO_FREE char *path = path_join(directory, name);
    struct error *error = destination_init(destination, path);
    destination->unique = true;
    return error;
}

void destination_deinit(struct destination *destination)
{
    destination_discard(destination);
    free(destination->label);
    free(destination->final);
}

static char *partial_name(const char *final)
{
    const char *name = text_base_name(final);
    /* Cut, to stay within NAME_MAX. */
    return xasprintf("%.*s%.200s.%d-%06x.partial", (int)(name - final), final, name, getpid(),
                     name_nonce());
}

struct error *destination_open(struct destination *destination, bool is_recording)
{
    if (!destination->final)
        return NULL;
    struct stat old;
    bool replaces = stat(destination->final, &old) == 0;
    AUTO_FREE char *path = is_recording && destination->unique ? xstrdup(destination->final)
                                                               : partial_name(destination->final);
    destination->fd = open(path, CREATE_NEW, replaces ? 0600 : 0666);
    if (destination->fd < 0)
        return destination_error(destination, errno);
    destination->partial = xstrdup(path);
    if (is_recording && !destination->unique && !replaces)
        while (link(path, destination->final) && errno == EINTR)
            continue;
    if (replaces) {
        /* Where the group cannot be kept, another must not gain its rights. */
        bool same_group = fchown(destination->fd, old.st_uid, old.st_gid) == 0 ||
                          fchown(destination->fd, (uid_t)-1, old.st_gid) == 0;
        fchmod(destination->fd, old.st_mode & (same_group ? 0777 : 0707));
    }
    return NULL;
}

struct error *destination_commit(struct destination *destination, bool is_recording,
                                 enum publication *publication)
{
    *publication = PUBLISHED_IN_PLACE;
    bool moves = destination->partial && !destination->unique;
    /* NFS and quotas may report a full disk as late as these two calls. */
    if (moves && !has_final_name(destination) && fsync(destination->fd) && errno != EINVAL)
        return destination_error(destination, errno);
    int failure = close(destination->fd) ? errno : 0;
    destination->fd = -1;
    if (!failure && moves)
        failure = publish(destination->partial, &destination->final, &destination->predecessor,
                          is_recording, publication);
    if (failure)
        return destination_error(destination, failure);
    forget_partial(destination);
    return NULL;
}

/* Its second link stays, so that no other run is appended to a torn recording. */
char *destination_keep_partial(struct destination *destination)
{
    char *path = destination->partial ? xstrdup(destination_path(destination)) : NULL;
    forget_partial(destination);
    return path;
}
