/*
 * Opens files at paths that a target can steer. Only a regular file is ever opened, never a device
 * or a FIFO, and only with the rights of the target's user. Any thread may call these.
 */
#pragma once

#include "sampler/target/credentials.h"

struct file_access {
    int root_fd;                    /* stands for the root in the path and its links; -1: ours */
    const struct credentials *user; /* NULL for our own rights */
    bool trusted_links_only;        /* follows no symbolic link but that user's and root's */
    const struct stat *expected;    /* if given, opens nothing but this device and inode */
};

/* A descriptor for reading, or -1 and errno. */
int file_open(struct file_access access, const char *path);
/* The same, with our own rights, for an O_PATH descriptor or -1. */
int file_reopen(int path_fd);
