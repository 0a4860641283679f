/* Reads this process's own /proc/self/maps, without the allocator or any lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct own_mapping {
    uintptr_t start, end;
    uint64_t offset, device, inode;
    uintptr_t header; /* where the same file's first page was last seen mapped; or 0 */
    bool executable, shared;
    const char *path; /* lasts for the call; empty if it is too long */
};

/* Calls `visit` until that returns true. False if the maps cannot be read. May change errno. */
bool maps_scan(bool (*visit)(const struct own_mapping *mapping, void *context), void *context);
