/* The mappings of a process, in the terms of /proc/PID/maps. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum mapping_kind {
    MAPPING_FILE,
    MAPPING_VDSO,
    MAPPING_ANONYMOUS,
};

struct mapping {
    enum mapping_kind kind;
    uint64_t start, end, offset;
    uint64_t device, inode;
    uint64_t header; /* where the file's first page is mapped, at or below `start`; or 0 */
    const char *path;
    bool deleted;
    bool writable, shared;
};

struct maps {
    VECTOR(struct mapping) mappings; /* in order, and apart from each other */
    char *text;                      /* holds the paths */
};

enum maps_filter {
    MAPS_CODE, /* only what is executable */
    MAPS_ALL,
};

/* Takes over `text`, an allocated string. Lines that make no sense are left out. */
void maps_parse(char *text, enum maps_filter filter, struct maps *maps);
/* Parses an open file. Fails if it is empty, as it is once the thread has exited. */
bool maps_read(int fd, enum maps_filter filter, struct maps *maps);
void maps_deinit(struct maps *maps);
/* Replaces `text` with a copy of the paths, wherever they are. */
void maps_own_paths(struct maps *maps);

const struct mapping *maps_find(const struct maps *maps, uint64_t address);

/* Whether our own mapping at `bytes` is of the same file as `mapping`. */
bool maps_same_file(const void *bytes, const struct mapping *mapping);
