/* Lets go of the descriptors that are the command's, so that its close() is the last one. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <sys/types.h>

typedef VECTOR(int) descriptor_list;

void descriptors_list_open(descriptor_list *list);
bool descriptors_include(const descriptor_list *list, int fd);

/* Closes it; but a standard descriptor becomes /dev/null. Safe in a signal handler. */
void descriptor_release(int fd);
/* Releases those that came through execve, or all; apart from the `count` in `kept`. */
void descriptors_release_inherited(const int *kept, size_t count);
void descriptors_release_all(const int *kept, size_t count);

/* Whether it is a pipe or a socket, whose reader waits for the last writer to close it. */
bool descriptor_is_stream(int fd);
/*
 * Appends those whose closing would drop a POSIX record lock of this process. Such a lock comes
 * through execve, as from `setlock FILE stackshot -- COMMAND`, but passes to no child.
 */
void descriptors_list_locked(descriptor_list *list);

/* Whether thread `tid` of `pid` has the file that is `fd` here open, or hides its descriptors. */
bool descriptor_is_shared(int fd, pid_t pid, pid_t tid);
