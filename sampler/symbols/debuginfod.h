/* Fetches debug files from the servers in DEBUGINFOD_URLS. Nothing else here uses the network. */
#pragma once

#include "base/error.h"
#include "sampler/symbols/elf/sections.h"

#include <stdatomic.h>

struct fetcher;

enum fetched {
    FETCHED_DEBUG_FILE,
    FETCHED_BINARY,
    FETCHED_KINDS,
};

/*
 * Loads libdebuginfod only now: it brings some thirty libraries, and few users want it. Once
 * `interrupted`, which may be NULL, is true, all fetches together get half a second more.
 */
MUST_CHECK struct error *fetcher_create(const atomic_bool *interrupted, struct fetcher **fetcher);
void fetcher_destroy(struct fetcher *fetcher);

/*
 * Gives the path of the cached copy, which the caller frees, or NULL if no server has the file.
 * Waits for as long as data keeps coming. After an error, the fetcher can only be destroyed.
 */
MUST_CHECK struct error *fetcher_fetch(struct fetcher *fetcher, enum fetched kind,
                                       struct span build_id, char **path);
