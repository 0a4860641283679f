#include "cli/launch/preload.h"

#include "base/origin_table.h"
#include "sampler/proc/files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Beside the executable in a build tree, and beside its bin folder once installed. */
static char *look_in(const char *folder, const char *name)
{
    static const char *const places[] = {"lib/stackshot", "../lib/stackshot"};
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s/%s", folder, places[i], name);
        if (access(path, R_OK) == 0)
            return realpath(path, NULL);
    }
    return NULL;
}

static void prepend(const char *variable, const char *value)
{
    const char *old = getenv(variable);
    AUTO_FREE char *joined = old && *old ? xasprintf("%s:%s", value, old) : xstrdup(value);
    if (setenv(variable, joined, 1))
        memory_exhausted();
}

/* The caller frees `*library`, even after an error. */
static struct error *find_library(const char *option, const char *name, char **library)
{
    char folder[PATH_MAX];
    proc_read_link(getpid(), 0, "exe", folder, sizeof folder);
    char *slash = strrchr(folder, '/');
    if (slash)
        *slash = '\0';
    *library = look_in(folder, name);
    if (!*library)
        return error_create(ERROR_FAILED,
                            "%s cannot apply: %s/../lib/stackshot/%s is missing; install it with "
                            "stackshot",
                            option, folder, name);
    if (strpbrk(*library, " :$"))
        return error_create(ERROR_FAILED,
                            "%s cannot apply: LD_PRELOAD cannot name %s; install stackshot "
                            "under a path without spaces, colons and dollar signs",
                            option, *library);
    return NULL;
}

/* The variable gets the number of our seccomp filters, and then `more`. */
static void preload(const char *library, const char *variable, const char *more)
{
    uint64_t filters = 0;
    if (!proc_read_status(getpid(), 0, "Seccomp_filters", 10, &filters))
        proc_read_status(getpid(), 0, "Seccomp", 10, &filters);
    AUTO_FREE char *setting = xasprintf("%" PRIu64 "%s", filters, more);
    if (setenv(variable, setting, 1))
        memory_exhausted();
    prepend("LD_PRELOAD", library);
    /* A program built with AddressSanitizer would refuse to start after another library. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

struct error *preload_origins(void)
{
    AUTO_FREE char *library = NULL;
    TRY(find_library("--origins", ORIGIN_LIBRARY, &library));
    preload(library, ORIGIN_VARIABLE, "");
    return NULL;
}

struct error *preload_lock_counts(struct lock_segment *segment)
{
    AUTO_FREE char *library = NULL;
    TRY(find_library("--count-locks", LOCK_LIBRARY, &library));
    TRY(lock_segment_init(segment));
    AUTO_FREE char *more = xasprintf(":%d:%" PRIu64, segment->id, segment->token);
    preload(library, LOCK_VARIABLE, more);
    return NULL;
}
