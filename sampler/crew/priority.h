/* Asks the scheduler to give the calling thread its CPU the moment that it wakes. */
#pragma once

#include "base/sample.h"

/* Returns whether the kernel took notice. */
bool priority_set(enum priority priority);

/* The best that this process may have. Leaves the calling thread as it was. */
enum priority priority_best(void);
