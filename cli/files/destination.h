/* Where one output's bytes go, such that a file that exists is replaced only by a finished one. */
#pragma once

#include "base/error.h"
#include "cli/files/publish.h"

#include <stdbool.h>
#include <time.h>

struct destination {
    char *label; /* for messages */
    char *final; /* the file that it will be; NULL for a device, a pipe or a descriptor */
    char
        *partial; /* the file that is being written, which is `final` itself if `unique`; or NULL */
    int fd;       /* or -1 */
    int failure;  /* the errno value of the last error */
    bool unique;  /* no other process will choose this name */
    struct predecessor predecessor;
};

/*
 * Each of these finds out at once whether the place can be written. None leaves a file behind.
 * Call destination_deinit even after an error.
 */
MUST_CHECK struct error *destination_init(struct destination *destination, const char *path);
MUST_CHECK struct error *destination_init_stdout(struct destination *destination);
/* A recording's name that no other run on any host will choose. Makes the directory if need be. */
MUST_CHECK struct error *destination_init_unique(struct destination *destination,
                                                 const char *directory);
/* The first two parts of such a name, for the caller to free. */
char *unique_name_time(time_t time);
char *unique_name_host(void);
/* Removes a file that was opened but neither committed nor kept. */
void destination_deinit(struct destination *destination);

/* Makes `fd` valid. A recording that replaces nothing has its final name from the start. */
MUST_CHECK struct error *destination_open(struct destination *destination, bool is_recording);
/* Closes it, and gives it its final name; or changes `final`, if another has taken that. */
MUST_CHECK struct error *destination_commit(struct destination *destination, bool is_recording,
                                            enum publication *publication);
/* Where the file can be found at this moment; NULL for a device, a pipe or a descriptor. */
const char *destination_path(const struct destination *destination);
/* Whether another file has its final name. */
bool destination_is_taken(const struct destination *destination);
/* Removes the file that is being written. */
void destination_discard(struct destination *destination);
/* Leaves an unfinished file where it is, and returns its path for the caller to free; or NULL. */
char *destination_keep_partial(struct destination *destination);

/* Says that writing failed with `number`, an errno value, and what would help. */
MUST_CHECK struct error *destination_error(struct destination *destination, int number);
