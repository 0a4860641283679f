/* Small facts and chores of the file system. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>
#include <sys/stat.h>

#define RECORDING_SUFFIX ".stackshot"

static inline bool same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static inline int64_t modified_ns(const struct stat *file)
{
    return file->st_mtim.tv_sec * SECOND + file->st_mtim.tv_nsec;
}

bool path_is_open_as(const char *path, int fd);
/* The descriptor that `path` stands for, or -1. Opened anew, it would lose its offset. */
int path_descriptor(const char *path);
bool path_is_directory(const char *path);
/* For -o: it is one, or ends in a slash. */
bool path_means_directory(const char *path);
char *path_join(const char *directory, const char *name);

/*
 * The absolute name of the file that writing to `path` would write, whether or not it exists yet.
 * NULL, with errno set, if there can be none.
 */
char *path_resolve(const char *path);

/* As mkdir -p. Returns 0 or an errno value. */
int path_make_directories(const char *path, mode_t mode);
