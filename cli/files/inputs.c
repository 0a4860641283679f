#include "cli/files/inputs.h"

#include "aggregate/dumps/dump.h"
#include "aggregate/recording/read_ahead.h"
#include "aggregate/recording/recording.h"
#include "base/text.h"
#include "cli/files/paths.h"
#include "cli/terminal/message.h"
#include "sampler/core/cores.h"
#include "sampler/core/recognise.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define FEWEST_READ_AHEAD 8       /* files, for which a second thread pays */
#define CLOCK_SKEW (600 * SECOND) /* between a file server and a node */

struct identity {
    uint64_t device, inode;
};

struct input {
    char *path; /* NULL for stdin */
    bool regular;
    enum file_kind kind;
    int64_t start_ns, modified_ns;
    size_t order;
};

static void add_file(struct inputs *inputs, const char *path, const struct stat *status)
{
    struct identity key = {status->st_dev, status->st_ino};
    bool added;
    struct input *input = table_get(&inputs->files, &key, sizeof key, sizeof *input, &added);
    if (added)
        *input = (struct input){xstrdup(path), S_ISREG(status->st_mode),
                                .modified_ns = modified_ns(status),
                                .order = table_count(&inputs->files)};
}

static int has_recording_suffix(const struct dirent *entry)
{
    return text_ends_with(entry->d_name, RECORDING_SUFFIX);
}

/* As the kernel, gcore and systemd name them. */
static int has_name_of_core(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return !strcmp(name, "core") || text_matches("core.*", name) || text_matches("core-*", name) ||
           text_ends_with(name, ".core");
}

static struct error *add_directory(struct inputs *inputs, const char *directory)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(directory, &entries, has_recording_suffix, alphasort);
    if (!count) {
        free(entries);
        entries = NULL;
        count = scandir(directory, &entries, has_name_of_core, versionsort);
    }
    if (count < 0)
        return error_from_errno(errno, "cannot list %s", directory);
    bool found = false;
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = path_join(directory, entries[i]->d_name);
        free(entries[i]);
        struct stat status;
        if (stat(path, &status) || !S_ISREG(status.st_mode)) {
            message("skipped %s, which is not a file", path);
            continue;
        }
        add_file(inputs, path, &status);
        found = true;
    }
    if (found)
        return NULL;
    return error_create(ERROR_FAILED,
                        "%s holds no recording (*" RECORDING_SUFFIX ") and no core file; -o DIR/ "
                        "makes a recording",
                        directory);
}

struct error *inputs_add(struct inputs *inputs, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    if (is_stdin && isatty(STDIN_FILENO))
        return error_create(ERROR_USAGE, "- reads stdin, which is a terminal; pipe a file into it");
    struct stat status;
    if (is_stdin ? fstat(STDIN_FILENO, &status) : stat(path, &status))
        return error_create(ERROR_FAILED,
                            "cannot read %s: %s; give a recording, or use --name for a process "
                            "and -- for a command",
                            path, strerror(errno));
    if (!is_stdin && S_ISDIR(status.st_mode))
        return add_directory(inputs, path);
    add_file(inputs, is_stdin ? NULL : path, &status);
    return NULL;
}

void inputs_deinit(struct inputs *inputs)
{
    TABLE_FOR_EACH (struct input, input, &inputs->files)
        free(input->path);
    table_deinit(&inputs->files);
}

bool inputs_include(const struct inputs *inputs, const struct stat *file)
{
    struct identity key = {file->st_dev, file->st_ino};
    return table_find(&inputs->files, &key, sizeof key);
}

static bool names(const char *path, const struct stat *file)
{
    struct stat status;
    return path && stat(path, &status) == 0 && same_file(&status, file);
}

static bool is_program(const char *name, const struct stat *file)
{
    if (strchr(name, '/'))
        return names(name, file);
    AUTO_FREE char *directories = xstrdup(getenv("PATH"));
    for (char *rest = directories; rest;) {
        const char *directory = strsep(&rest, ":");
        AUTO_FREE char *path = path_join(*directory ? directory : ".", name);
        if (access(path, X_OK) == 0)
            return names(path, file);
    }
    return false;
}

bool inputs_of_options_include(const struct options *options, const struct stat *file)
{
    struct stat input;
    return names(options->rules.path, file) ||
           (options->command && (is_program(options->command[0], file) ||
                                 (fstat(STDIN_FILENO, &input) == 0 && same_file(&input, file))));
}

/* A core is read at any position, so the standard input is opened anew. */
static const char *path_of(const struct input *input)
{
    return input->path ? input->path : "/dev/stdin";
}

/* A file that cannot be opened is told of when it is read. */
static struct error *recognise(struct input *input)
{
    AUTO_CLOSE int fd =
        input->regular ? open(path_of(input), O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    return fd < 0 ? NULL : file_recognise(fd, path_of(input), &input->kind);
}

static bool has_cores(struct input *inputs, size_t count)
{
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        error_destroy(recognise(&inputs[i]));
        found |= inputs[i].kind == FILE_CORE;
    }
    return found;
}

/* `cores` is NULL if there are none. They are read once all have been added. */
static struct error *read_input(struct input *input, struct cores *cores, struct sink *sink)
{
    TRY(recognise(input));
    if (cores && input->kind == FILE_CORE)
        return cores_add(cores, path_of(input));
    if (cores && input->kind == FILE_BINARY) {
        cores_add_binary(cores, path_of(input));
        return NULL;
    }
    if (!input->path)
        return dump_or_recording_read(STDIN_FILENO, "the standard input", sink);
    AUTO_CLOSE int fd = open(input->path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_create(ERROR_DENIED, "cannot read %s: %s", input->path, strerror(errno));
    struct error *error = dump_or_recording_read(fd, input->path, sink);
    if (error && error->code == ERROR_FORMAT && access(input->path, X_OK) == 0) {
        AUTO_FREE char *cause = error->message;
        error->message = xasprintf("%s; to launch it: stackshot -- %s", cause, input->path);
    }
    return error;
}

/* What is wrong with a file is told when it is read. */
static int64_t start_of(const struct input *input)
{
    AUTO_CLOSE int fd =
        input->path && input->regular ? open(input->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct run *run = NULL;
    if (fd >= 0)
        error_destroy(recording_header_read(fd, input->path, &run));
    int64_t start_ns = run ? run->start_unix_ns : INT64_MAX;
    recording_header_destroy(run);
    return start_ns;
}

static int compare_inputs(const void *left, const void *right)
{
    const struct input *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* The runs of one snapshot must come together, whatever their files are called. */
static struct input *by_time(const struct inputs *inputs)
{
    size_t count = table_count(&inputs->files);
    struct input *sorted = xcalloc(count, sizeof *sorted), *next = sorted;
    TABLE_FOR_EACH (struct input, input, &inputs->files) {
        *next = *input;
        next++->start_ns = count > 1 ? start_of(input) : 0;
    }
    qsort(sorted, count, sizeof *sorted, compare_inputs);
    return sorted;
}

static struct error *read_each(struct input *inputs, size_t count, struct cores *cores,
                               struct read_ahead *ahead, struct sink *sink)
{
    size_t skipped = 0, binaries = 0;
    for (size_t i = 0; cores && i < count; i++)
        binaries += inputs[i].kind == FILE_BINARY;
    for (size_t i = 0; i < count; i++) {
        bool done = false;
        struct error *error = ahead ? read_ahead_next(ahead, sink, &done) : NULL;
        if (!done)
            error = read_input(&inputs[i], cores, sink);
        if (!error)
            continue;
        if (count - binaries == 1 || (error->code != ERROR_FORMAT && error->code != ERROR_DENIED))
            return error;
        message("skipped: %s", error->message);
        error_destroy(error);
        skipped++;
    }
    if (skipped == count - binaries)
        return error_create(ERROR_FORMAT, "none of the %zu files could be read", skipped);
    return cores ? cores_read(cores, sink) : NULL;
}

/* A file that seems to have been written before its run began has a time that means nothing. */
static bool is_too_early(const struct input *input, int64_t since_ns)
{
    return since_ns && input->start_ns - CLOCK_SKEW < input->modified_ns &&
           input->start_ns < since_ns && input->modified_ns + CLOCK_SKEW < since_ns;
}

/* Keeps the last recording in any case, so that a report on nothing can say when it was. */
static size_t drop_early(struct input *sorted, size_t count, int64_t since_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || sorted[i + 1].start_ns == INT64_MAX ||
            !is_too_early(&sorted[i], since_ns))
            sorted[kept++] = sorted[i];
    return kept;
}

struct error *inputs_read(const struct inputs *inputs, const struct sampler_options *options,
                          struct sink *sink)
{
    AUTO_FREE struct input *sorted = by_time(inputs);
    size_t count = drop_early(sorted, table_count(&inputs->files), inputs->since_ns);
    struct cores *cores = has_cores(sorted, count) ? cores_create(options) : NULL;
    AUTO_FREE const char **paths = xcalloc(count + 1, sizeof *paths);
    for (size_t i = 0; i < count; i++)
        paths[i] = sorted[i].path;
    struct read_ahead *ahead = count >= FEWEST_READ_AHEAD ? read_ahead_create(paths, count) : NULL;
    struct error *error = read_each(sorted, count, cores, ahead, sink);
    read_ahead_destroy(ahead);
    cores_destroy(cores);
    return error;
}
