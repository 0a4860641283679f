/*
 * The programs and libraries of this process. They are found in its maps, since dl_iterate_phdr
 * takes a lock that a thread which wants one of the program's may hold. These may change errno.
 */
#pragma once

#include "preload/locks/maps.h"

#include <stddef.h>

#pragma GCC visibility push(hidden)

struct own_module {
    uintptr_t start,
        end; /* of all its segments; `end` is 0 before it is whole and once it is gone */
    uintptr_t bias;
    uint64_t inode;
    const uint8_t *frame_index; /* its .eh_frame_hdr, or NULL */
    uint32_t id;                /* in the table, or 0 */
    bool initial;               /* it was there when counting began */
};

/* The calls of dlclose under way. Meanwhile only an initial module is sure to be what it was. */
extern uint32_t modules_unloading;

void modules_init(void);
/* Only among those that are known: the initial ones, and those whose code has used a lock. */
const struct own_module *modules_find(uintptr_t address);
/* For an address in code that is running, which may be of a module that is not known yet. */
const struct own_module *modules_find_code(uintptr_t address);
/* Calls `forget` for each that has been unloaded. */
void modules_check(void (*forget)(uintptr_t start, uintptr_t end));

/* The table's id of the shared mapping that holds the address, or 0 if it is in none. */
uint32_t modules_find_shared(uintptr_t address, uint64_t *offset);

#pragma GCC visibility pop
