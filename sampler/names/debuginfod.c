#include "sampler/names/debuginfod.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <errno.h>

struct fetcher {
    void *client;
    int (*find)(void *client, const unsigned char *build_id, int size, char **path);
    void (*end)(void *client);
};

struct error *fetcher_create(struct fetcher **fetcher)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls)
        return error_create(ERROR_USAGE, "--debuginfod has no server to ask: set DEBUGINFOD_URLS");
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW); /* stays: libcurl cannot be unloaded */
    void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
    struct fetcher loaded = {0};
    if (begin) {
        loaded.find = dlsym(library, "debuginfod_find_debuginfo");
        loaded.end = dlsym(library, "debuginfod_end");
    }
    if (!loaded.find || !loaded.end || !(loaded.client = begin()))
        return error_create(ERROR_FAILED, "--debuginfod needs libdebuginfod.so.1: install "
                                          "libdebuginfod1 or elfutils-debuginfod-client, and use "
                                          "a stackshot that is not linked statically");
    *fetcher = xmemdup(&loaded, sizeof loaded);
    return NULL;
}

void fetcher_destroy(struct fetcher *fetcher)
{
    if (fetcher)
        fetcher->end(fetcher->client);
    free(fetcher);
}

struct error *fetcher_fetch(struct fetcher *fetcher, struct span build_id, char **path)
{
    *path = NULL;
    AUTO_CLOSE int fd = fetcher->find(fetcher->client, build_id.bytes, (int)build_id.size, path);
    if (fd >= 0 || fd == -ENOENT)
        return NULL;
    return error_from_errno(-fd, "gave up on debuginfod; check DEBUGINFOD_URLS");
}
