/* The executable mappings of a process, from /proc/PID/maps. */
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
    bool shared;
};

struct maps {
    VECTOR(struct mapping) mappings; /* in order, and apart from each other */
    char *text;                      /* holds the paths */
};

/* Takes over `text`, an allocated string. Lines that make no sense are left out. */
void maps_parse(char *text, struct maps *maps);
/* Fails if the thread has ended or is closed to us. */
bool maps_read(pid_t tid, struct maps *maps);
/* The same, with the mappings of data too. */
bool maps_read_all(pid_t tid, struct maps *maps);
void maps_deinit(struct maps *maps);

const struct mapping *maps_find(const struct maps *maps, uint64_t address);

/* Whether our own mapping at `bytes` is of the same file as `mapping`. */
bool maps_same_file(const void *bytes, const struct mapping *mapping);
