#include "cli/files/publish.h"

#include "aggregate/recording/recording.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/vector.h"
#include "cli/files/name_lock.h"
#include "cli/files/own_job.h"
#include "cli/files/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Under --every, a Prometheus file is published again and again. */
struct own_file {
    char *final, *aside; /* the second is NULL until it is needed */
    struct predecessor last;
};

static VECTOR(struct own_file) own_files;

unsigned name_nonce(void)
{
    return (unsigned)(clock_read(CLOCK_REALTIME) & 0xffffff);
}

void predecessor_init(struct predecessor *predecessor, const char *path)
{
    /* An NFS client answers stat from its cache, but asks the server on open. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    predecessor->exists =
        (fd >= 0 ? fstat(fd, &predecessor->status) : stat(path, &predecessor->status)) == 0;
}

void predecessor_exclude_peers(struct predecessor *predecessor, int fresh)
{
    struct stat now;
    if (!predecessor->exists || !own_job()->start_ns || fstat(fresh, &now))
        return;
    int64_t start_ns = modified_ns(&now) - (clock_read(CLOCK_BOOTTIME) - own_job()->start_ns);
    if (!now.st_mtim.tv_nsec) /* as on Lustre, which keeps whole seconds */
        start_ns -= start_ns % SECOND;
    int64_t written_ns = modified_ns(&predecessor->status);
    predecessor->exists = written_ns < start_ns || written_ns > modified_ns(&now) + SECOND;
}

static bool is_unchanged(const struct predecessor *before, const struct stat *now)
{
    const struct stat *then = &before->status;
    return before->exists && same_file(then, now) && then->st_size == now->st_size &&
           modified_ns(then) == modified_ns(now) && then->st_nlink <= now->st_nlink;
}

static bool copy_to_end(int from, int to, off_t end)
{
    char bytes[1 << 16];
    ssize_t size;
    for (off_t done = 0; (size = pread(from, bytes, sizeof bytes, done)) > 0; done += size)
        if (pwrite(to, bytes, (size_t)size, end + done) != size)
            return false;
    return size == 0 && (fsync(to) == 0 || errno == EINVAL);
}

/* Recordings that follow one another in a file read as several runs. */
static bool append_recording(const char *partial, const char *final)
{
    AUTO_CLOSE int from = open(partial, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int to = open(final, O_RDWR | O_CLOEXEC);
    char start[RECORDING_START];
    ssize_t size = from < 0 || to < 0 ? 0 : pread(to, start, sizeof start, 0);
    if (size <= 0 || !recording_recognise(start, (size_t)size))
        return false;
    off_t end = lseek(to, 0, SEEK_END);
    if (end < 0)
        return false;
    if (copy_to_end(from, to, end))
        return true;
    while (ftruncate(to, end) && errno == EINTR)
        continue;
    return false;
}

/* Keeps the suffix, which tells the format. */
static char *aside_name(const char *final)
{
    const char *name = text_base_name(final);
    size_t stem = 1 + strcspn(name + 1, ".");
    AUTO_FREE char *who =
        own_job()->has_peers ? xasprintf("rank%d", own_job()->rank) : xasprintf("%d", getpid());
    const char *suffix = name + stem + (strlen(name + stem) > 100 ? strlen(name + stem) - 100 : 0);
    return xasprintf("%.*s%.*s-%s-%06x%s", (int)(name - final), final, stem < 100 ? (int)stem : 100,
                     name, who, name_nonce(), suffix);
}

static struct own_file *own_file(const char *final, const struct predecessor *predecessor)
{
    VECTOR_FOR_EACH (file, &own_files)
        if (strcmp(file->final, final) == 0)
            return file;
    VECTOR_PUSH(&own_files, (struct own_file){.final = xstrdup(final), .last = *predecessor});
    return &own_files.items[own_files.count - 1];
}

static int place(const char *partial, const struct stat *mine, struct own_file *file,
                 enum name_lock_state lock, bool is_recording, enum publication *publication)
{
    struct predecessor present;
    predecessor_init(&present, file->final);
    *publication = PUBLISHED_IN_PLACE;
    if (present.exists && same_file(&present.status, mine))
        return unlink(partial) ? errno : 0;

    bool replaceable = !present.exists || is_unchanged(&file->last, &present.status) ||
                       (is_recording && present.status.st_nlink > 1);
    if (replaceable && lock != NAME_LOCK_BUSY) {
        if (rename(partial, file->final))
            return errno;
        predecessor_init(&file->last, file->final);
        return 0;
    }
    if (is_recording && lock == NAME_LOCK_HELD && append_recording(partial, file->final)) {
        *publication = PUBLISHED_APPENDED;
        unlink(partial);
        return 0;
    }
    *publication = file->aside ? PUBLISHED_ASIDE_AGAIN : PUBLISHED_ASIDE;
    if (!file->aside)
        file->aside = aside_name(file->final);
    return rename(partial, file->aside) ? errno : 0;
}

int publish(const char *partial, char **final, const struct predecessor *predecessor,
            bool is_recording, enum publication *publication)
{
    struct stat mine;
    utimensat(AT_FDCWD, partial, NULL, 0);
    if (stat(partial, &mine))
        return errno;
    struct own_file *file = own_file(*final, predecessor);
    struct name_lock lock;
    name_lock_init(&lock, *final, modified_ns(&mine));
    int failure = place(partial, &mine, file, lock.state, is_recording, publication);
    name_lock_deinit(&lock);
    if (!failure && *publication >= PUBLISHED_ASIDE) {
        free(*final);
        *final = xstrdup(file->aside);
    }
    return failure;
}
