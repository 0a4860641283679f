/* The names that a JIT compiler lists for its code in /tmp/perf-PID.map. */
#pragma once

#include "sampler/symbols/elf/ranges.h"
#include "sampler/unwind/image.h"

/* A zeroed one is empty. */
struct perf_map {
    struct ranges ranges; /* to indexes in `names` */
    VECTOR(char *) names;
    off_t consumed;
};

void perf_map_deinit(struct perf_map *map);

/* Reads what the file has gained, and returns the latest name for the address, or NULL. */
const char *perf_map_find(struct perf_map *map, const struct image *image, uint64_t address);
