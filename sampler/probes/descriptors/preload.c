#include "sampler/probes/descriptors/preload.h"

#include "base/origin_table.h"
#include "sampler/proc/files.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Beside the executable in a build tree, and beside its bin folder once installed. */
static char *find_library(const char *folder)
{
    static const char *const places[] = {"lib/stackshot", "../lib/stackshot"};
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s/" ORIGIN_LIBRARY, folder, places[i]);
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

struct error *preload_origins(void)
{
    char folder[PATH_MAX];
    proc_read_link(getpid(), 0, "exe", folder, sizeof folder);
    char *slash = strrchr(folder, '/');
    if (slash)
        *slash = '\0';
    AUTO_FREE char *library = find_library(folder);
    if (!library)
        return error_create(ERROR_FAILED,
                            "--origins cannot apply: %s/../lib/stackshot/" ORIGIN_LIBRARY
                            " is missing; install it with stackshot",
                            folder);
    if (strpbrk(library, " :$"))
        return error_create(ERROR_FAILED,
                            "--origins cannot apply: LD_PRELOAD cannot name %s; install stackshot "
                            "under a path without spaces, colons and dollar signs",
                            library);
    uint64_t filters = 0;
    if (!proc_read_status(getpid(), 0, "Seccomp_filters", 10, &filters))
        proc_read_status(getpid(), 0, "Seccomp", 10, &filters);
    AUTO_FREE char *count = xasprintf("%ju", (uintmax_t)filters);
    if (setenv(ORIGIN_VARIABLE, count, 1))
        memory_exhausted();
    prepend("LD_PRELOAD", library);
    /* A program built with AddressSanitizer would refuse to start after another library. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    return NULL;
}
