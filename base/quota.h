/*
 * For tables whose keys can be new for ever. Up to a quota, each key gets an entry. After that a
 * key must first have been met twice, then four times, and so on, so that a common one always gets
 * in, and the table grows only with the logarithm of the run.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define QUOTA_STEPS 16 /* each such part of the quota that is used past it doubles the hits */

static inline bool quota_admits(uint64_t quota, uint64_t used, uint64_t hits)
{
    if (used < quota)
        return true;
    uint64_t doublings = 1 + (used - quota) / (quota / QUOTA_STEPS);
    return doublings < 64 && hits >> doublings;
}
