/* Copies the numbers of the descriptors that a thread's poll or select watches. */
#pragma once

#include "base/limits.h"

#include <stdint.h>

struct capture;

struct watched {
    uint32_t total; /* 0 if the set is empty or unknown */
    uint32_t count;
    int32_t numbers[LIMIT_WATCHED];
};

/* At the instant, since the program may rewrite the set at any time after. */
void watched_copy(const struct capture *capture, long number, struct watched *watched);
