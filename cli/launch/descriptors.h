/* Tells which descriptors to let go of, so that the command's close() is the last one. */
#pragma once

#include "base/open_descriptors.h"

#include <stdbool.h>
#include <sys/types.h>

/* Whether it is a pipe or a socket, whose reader waits for the last writer to close it. */
bool descriptor_is_stream(int fd);
/*
 * Appends those whose closing would drop a POSIX record lock of this process. Such a lock comes
 * through execve, as from `setlock FILE stackshot -- COMMAND`, but passes to no child.
 */
void descriptors_list_locked(descriptor_list *list);

/* Whether thread `tid` of `pid` has the file that is `fd` here open, or hides its descriptors. */
bool descriptor_is_shared(int fd, pid_t pid, pid_t tid);
