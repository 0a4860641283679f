/* Copies the numbers of the descriptors that a thread's poll or select watches. */
#pragma once

#include "sampler/messages/raw_sample.h"

struct poll_set {
    uint32_t total; /* 0 if the set is empty or unknown */
    uint32_t count;
    int32_t numbers[LIMIT_WATCHED];
};

/* At the instant, since the program may rewrite the set at any time after. */
void poll_set_copy(const struct target_reader *target, const struct raw_sample *raw,
                   struct poll_set *set);
