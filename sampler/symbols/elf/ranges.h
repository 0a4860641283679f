/* Finds which of many address ranges, a few of which overlap, hold an address. */
#pragma once

#include "base/vector.h"

#include <stdint.h>

struct range {
    uint64_t start, end;
    uint64_t value; /* the owner's */
};

/* A zeroed one is empty. */
struct ranges {
    VECTOR(struct range) list;
    size_t sorted; /* how many there were at the last sort */
};

/* Ignores a range that is empty or wraps around. */
void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t value);
void ranges_deinit(struct ranges *ranges);

/* Of those that hold the address, the one that starts last, then the one of greatest value. */
const struct range *ranges_find(struct ranges *ranges, uint64_t address);
/* The one that holds it and comes after `previous` in that order, or NULL. */
const struct range *ranges_find_next(const struct ranges *ranges, uint64_t address,
                                     const struct range *previous);
