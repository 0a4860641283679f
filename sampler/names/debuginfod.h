/* Fetches debug files from the servers in DEBUGINFOD_URLS. Nothing else here uses the network. */
#pragma once

#include "base/error.h"
#include "sampler/names/elf/sections.h"

struct fetcher;

/* Loads libdebuginfod only now: it brings some thirty libraries, and few users want it. */
MUST_CHECK struct error *fetcher_create(struct fetcher **fetcher);
void fetcher_destroy(struct fetcher *fetcher);

/* Gives the path of the cached copy, which the caller frees, or NULL if no server has the file. */
MUST_CHECK struct error *fetcher_fetch(struct fetcher *fetcher, struct span build_id, char **path);
