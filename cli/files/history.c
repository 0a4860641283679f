#include "cli/files/history.h"

#include "aggregate/recording/recording.h"
#include "base/text.h"
#include "cli/files/destination.h"
#include "cli/files/paths.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#define LOOKS_BACK_S                                                            \
    (65 * 60) /* past the longest that a hang takes to tell, and an hourly cron \
               */
/* Each node of a large job would read the files of all the others. Past these it reads its own. */
#define MOST_FILES 140

/* The names that -o DIR/ gives begin with the time and the host. NULL if it is not recent. */
static const char *host_part(const char *name, const char *limit)
{
    size_t length = strlen(limit);
    bool recent = text_ends_with(name, RECORDING_SUFFIX) && strncmp(name, limit, length) >= 0 &&
                  strlen(name) > length && name[length] == '-';
    return recent ? name + length + 1 : NULL;
}

/* A damaged file is named when the directory is read for a report. */
static void read_file(const char *directory, const char *name, struct sink *sink)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode))
        error_destroy(recording_read(fd, path, sink));
}

static void read_recent(const char *directory, struct sink *sink)
{
    AUTO_FREE char *limit = unique_name_time(time(NULL) - LOOKS_BACK_S);
    AUTO_FREE char *host = unique_name_host(), *own = xasprintf("%s-", host);
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(directory, &entries, NULL, alphasort), all = 0, owns = 0;
    for (int i = 0; i < count; i++) {
        const char *part = host_part(entries[i]->d_name, limit);
        all += part != NULL;
        owns += part && text_starts_with(part, own);
    }
    for (int i = 0; i < count; i++) {
        const char *part = host_part(entries[i]->d_name, limit);
        if (part && (all <= MOST_FILES || (text_starts_with(part, own) && owns-- <= MOST_FILES)))
            read_file(directory, entries[i]->d_name, sink);
        free(entries[i]);
    }
}

struct error *history_create(const struct options *options, struct report **history)
{
    TRY(report_create_history(&options->report, history));
    VECTOR_FOR_EACH (path, &options->outputs.words)
        if (path_means_directory(*path))
            read_recent(*path, report_sink(*history));
    report_begin_present(*history);
    return NULL;
}
