/* Tells core files and programs from other input by their first bytes. */
#pragma once

#include "base/error.h"

enum file_kind {
    FILE_OTHER,
    FILE_CORE,
    FILE_BINARY, /* a program or a library */
};

/* Of a regular file, whose position stays. The error is for one that has to be unpacked first. */
MUST_CHECK struct error *file_recognise(int fd, const char *path, enum file_kind *kind);
