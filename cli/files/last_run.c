#include "cli/files/last_run.h"

#include "aggregate/recording/recording.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/files/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define LARGEST_MIB 64
/* What the file starts with when it is no recording. */
#define ELSEWHERE "elsewhere " /* then the run's id, a blank and a path */
#define LOST "lost "           /* then the reason */

struct last_run_writer {
    char *path; /* NULL when nothing can be kept */
    char *recording, *id;
    char *loss; /* why the copy was given up */
    int fd;     /* until the first shot, a file in memory */
    struct recording_writer *writer;
    bool has_shots;
};

static bool is_mine(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

static char *state_directory(void)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && state[0] == '/')
        return path_join(state, "stackshot");
    /* sudo may keep HOME, where root's directories would lock their owner out. */
    return home && home[0] == '/' && is_mine(home) ? path_join(home, ".local/state/stackshot")
                                                   : NULL;
}

struct last_run_writer *last_run_writer_create(const char *recording)
{
    struct last_run_writer *last = NEW(struct last_run_writer);
    last->fd = -1;
    last->recording = xstrdup(recording);
    return last;
}

static void drop_copy(struct last_run_writer *last)
{
    recording_writer_destroy(last->writer);
    last->writer = NULL;
    cleanup_close(&last->fd);
    last->fd = -1;
}

void last_run_writer_destroy(struct last_run_writer *last)
{
    if (!last)
        return;
    drop_copy(last);
    free(last->path);
    free(last->recording);
    free(last->id);
    free(last->loss);
    free(last);
}

/*
 * Takes the name over with a new file. The older run goes first, which works on a full disk too,
 * and one that is still being written goes on without a name: no writer shares a file, and one
 * that is killed leaves no file behind.
 */
static int take_over(const struct last_run_writer *last)
{
    unlink(last->path);
    return open(last->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static void leave_note(const struct last_run_writer *last, const char *recording)
{
    AUTO_CLOSE int fd = take_over(last);
    if (fd >= 0 && recording)
        dprintf(fd, ELSEWHERE "%s %s", last->id, recording);
    else if (fd >= 0)
        dprintf(fd, LOST "%s", last->loss ? last->loss : "it could not be written");
}

/* Moves the copy to a new file under the name, where the writer goes on. */
static bool copy_to_path(const struct last_run_writer *last)
{
    AUTO_CLOSE int fd = take_over(last);
    off_t offset = 0;
    ssize_t sent;
    while ((sent = sendfile(fd, last->fd, &offset, INT_MAX)) > 0)
        continue;
    return sent == 0 && dup3(fd, last->fd, O_CLOEXEC) >= 0;
}

static void begin(struct last_run_writer *last, const struct run *run)
{
    AUTO_FREE char *directory = state_directory();
    if (!directory || path_make_directories(directory, 0700) || !is_mine(directory))
        return;
    last->path = path_join(directory, "last");
    last->id = xstrdup(run->id);
    if (!last->recording && (last->fd = memfd_create("last", MFD_CLOEXEC)) >= 0)
        last->writer = recording_writer_create(last->fd, last->path);
}

/* Only now does the older run give way. */
static void on_first_shot(struct last_run_writer *last)
{
    last->has_shots = true;
    if (last->writer && copy_to_path(last))
        return;
    if (last->writer)
        last->loss = xasprintf("cannot write %s: %s", last->path, strerror(errno));
    drop_copy(last);
    leave_note(last, last->recording);
}

void last_run_write(struct last_run_writer *last, const struct event *event)
{
    if (event->type == EVENT_RUN_BEGIN && !last->path)
        begin(last, event->run);
    if (last->path && !last->has_shots && event_is_measurement(event))
        on_first_shot(last);
    if (!last->path || !last->writer)
        return;
    struct sink *sink = recording_writer_sink(last->writer);
    struct error *error = sink->accept(sink, event);
    if (!error && recording_writer_size(last->writer) > (uint64_t)LARGEST_MIB << 20)
        error = error_create(ERROR_FAILED, "it grew past %d MiB", LARGEST_MIB);
    if (error) {
        last->loss = xstrdup(error->message);
        error_destroy(error);
        drop_copy(last);
        if (last->has_shots)
            leave_note(last, NULL);
    }
}

void last_run_finish(struct last_run_writer *last, const char *recording)
{
    if (!last->path || !last->has_shots)
        return;
    if (last->writer && (path_is_open_as(last->path, last->fd) || copy_to_path(last)))
        return;
    leave_note(last, recording);
}

static struct error *not_kept(const char *reason)
{
    return error_create(
        ERROR_FAILED, "the last run was not kept (%s); sample again, with -o FILE" RECORDING_SUFFIX,
        reason);
}

static struct error *follow_note(struct last_run *last, const char *note)
{
    if (!*note)
        return not_kept("nothing was written");
    if (text_starts_with(note, LOST))
        return not_kept(note + strlen(LOST));
    const char *id = note + strlen(ELSEWHERE);
    const char *blank = text_starts_with(note, ELSEWHERE) ? strchr(id, ' ') : NULL;
    if (blank) {
        last->id = xstrndup(id, (size_t)(blank - id));
        free(last->path);
        last->path = xstrdup(blank + 1);
    }
    if (access(last->path, R_OK))
        return error_create(ERROR_FAILED,
                            "the last run was recorded in %s: %s; if it has moved, give its path",
                            last->path, strerror(errno));
    return NULL;
}

struct error *last_run_init(struct last_run *last)
{
    *last = (struct last_run){0};
    AUTO_FREE char *directory = state_directory();
    if (!directory)
        return error_create(ERROR_USAGE, "no target, and no last run: none is kept without "
                                         "XDG_STATE_HOME, or a HOME that is yours");
    last->path = path_join(directory, "last");
    AUTO_CLOSE int fd = is_mine(directory) ? open(last->path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return error_create(ERROR_USAGE, "no target, and no last run to report on");
    if (access(directory, W_OK))
        return error_create(ERROR_FAILED,
                            "%s is not writable, so the run in it may not be the last; to read "
                            "it all the same: stackshot %s",
                            directory, last->path);
    char note[2 * PATH_MAX] = "";
    if (read(fd, note, sizeof note - 1) < 0)
        return error_from_errno(errno, "cannot read %s", last->path);
    return follow_note(last, note);
}

void last_run_deinit(struct last_run *last)
{
    free(last->path);
    free(last->id);
}

/* Passes the events on, once it has seen that they are the right run's. */
struct run_check {
    struct sink sink, *next;
    const struct last_run *last;
    char *when, *what;
    bool wrong_run;
};

static struct error *check_event(struct sink *sink, const struct event *event)
{
    struct run_check *check = CONTAINER_OF(sink, struct run_check, sink);
    if (event->type == EVENT_RUN_BEGIN && !check->when) {
        const struct run *run = event->run;
        const char *id = check->last->id;
        check->wrong_run = id && (!run->id || strcmp(id, run->id) != 0);
        char date[64] = "";
        struct tm local;
        if (localtime_r(&(time_t){run->start_unix_ns / SECOND}, &local))
            strftime(date, sizeof date, "%F %T", &local);
        check->when = xasprintf("%s on %s", date, run->host ? run->host : "an unknown host");
    }
    if (check->wrong_run)
        return error_create(ERROR_FAILED,
                            "the last run was recorded in %s, which now holds "
                            "another; to read that one, give its path",
                            check->last->path);
    if (event->type == EVENT_SHOT && event->shot->count && !check->what) {
        const struct process *process = event->shot->samples[0]->thread->process;
        check->what = xasprintf("%s (%d)", process->name, process->pid);
    }
    return check->next->accept(check->next, event);
}

struct error *last_run_read(const struct last_run *last, struct sink *sink, char **description)
{
    AUTO_CLOSE int fd = open(last->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(errno, "cannot read the last run, %s", last->path);
    struct run_check check = {.sink.accept = check_event, .next = sink, .last = last};
    struct error *error = recording_read(fd, last->path, &check.sink);
    AUTO_FREE char *when = check.when;
    AUTO_FREE char *what = check.what;
    if (error || !when)
        return error ? error : not_kept("nothing was written");
    *description = xasprintf("%s, %s%s%s", what ? what : "no shots", when, last->id ? ", in " : "",
                             last->id ? last->path : "");
    return NULL;
}
