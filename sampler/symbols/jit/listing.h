/* The code that a JIT has listed in one file: a perf map, or a jitdump. Both are untrusted. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum listing_format {
    LISTING_PERF_MAP,
    LISTING_JITDUMP,
    LISTING_FORMATS,
};

struct listed_code {
    uint64_t start, size;
    char *name; /* raw; NULL where code has moved away */
};

struct listing_ends {
    uint8_t head[64], tail[64];
};

/* A zeroed one is empty. */
struct listing {
    VECTOR(struct listed_code) code; /* oldest first */
    uint64_t rewrites;               /* how often `code` was dropped, since the file began anew */
    off_t consumed, text;            /* bytes of the file, and of names */
    struct listing_ends ends;        /* of what was consumed, to tell a rewritten file by */
};

void listing_deinit(struct listing *listing);
/* Reads what the file has gained. A record that is still being written is left for the next time.
 */
void listing_read(struct listing *listing, enum listing_format format, int fd);
/* Addresses are reused, so this is the latest entry for the address, from `first` on; or NULL. */
const struct listed_code *listing_find(const struct listing *listing, uint64_t address,
                                       size_t first);
