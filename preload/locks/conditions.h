/* Counts the waits on a condition variable, and its signals. Leaves errno alone. */
#pragma once

#include "preload/locks/holds.h"

#pragma GCC visibility push(hidden)

struct condition_wait {
    struct access condition, mutex;
    int64_t since_ns;
    bool released; /* the thread was seen to hold the mutex */
};

void condition_begin_wait(struct condition_wait *wait, const void *condition, const void *mutex,
                          uint32_t stack);
/* `result` is the real call's, or ECANCELED. */
void condition_end_wait(struct condition_wait *wait, int result);

void condition_signal(const void *condition, uint32_t stack, bool broadcast);

#pragma GCC visibility pop
