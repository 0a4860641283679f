/* This process's own descriptors: which are open, and how to let go of them. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>

typedef VECTOR(int) descriptor_list;

void descriptors_list_open(descriptor_list *list);
bool descriptors_include(const descriptor_list *list, int fd);

/* Closes it; but a standard descriptor becomes /dev/null. Safe in a signal handler. */
void descriptor_release(int fd);
/* Releases those that came through execve, or all; apart from the `count` in `kept`. */
void descriptors_release_inherited(const int *kept, size_t count);
void descriptors_release_all(const int *kept, size_t count);
