/*
 * Opens a file from inside a target's user namespace. A FUSE file system that was mounted in one,
 * as an unprivileged container's image is, refuses everyone outside, root included.
 */
#pragma once

/*
 * As file_open, by way of a child that enters the namespace and has no capabilities there. On the
 * descriptor fstat may fail, but read, lseek and mmap work.
 */
int user_namespace_open(int namespace_fd, int root_fd, const char *path);
