/* Our own supply of file descriptors. Without one, /proc looks as if the target had gone. */
#pragma once

#include "base/error.h"

/*
 * Raises the soft limit, and refuses if too few descriptors are free to sample at all. `spare` is
 * how many may be kept open to save time. Call it before any thread starts.
 */
MUST_CHECK struct error *descriptor_limit_reserve(long *spare);

/* Pass it the result of each call that makes a descriptor, and it returns that. Keeps errno. */
int descriptor_limit_watch(int fd);

/* If a call has failed for want of descriptors since this was last asked, a warning to free. */
char *descriptor_limit_take_warning(void);
