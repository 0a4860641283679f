/* Asks the scheduler to give the calling thread its CPU the moment that it wakes. */
#pragma once

#include <stdbool.h>

enum priority {
    PRIORITY_ORDINARY,
    PRIORITY_SHORT_SLICE, /* needs no privilege, and Linux 6.12 */
    PRIORITY_REALTIME,
};

/* Returns whether the kernel took notice. */
bool priority_set(enum priority priority);

/* The best that this process may have. Leaves the calling thread as it was. */
enum priority priority_best(void);
