/* The files that a report is made from. */
#pragma once

#include "base/sink.h"
#include "base/table.h"
#include "cli/options/options.h"

#include <sys/stat.h>

/* A zeroed one is empty. */
struct inputs {
    struct table files; /* by device and inode, so that one given twice is read once */
    int64_t since_ns;   /* if not 0, recordings that ended before this Unix time may be left out */
};

/* Adds a file, the recordings or else the core files in a directory, or stdin for "-". */
MUST_CHECK struct error *inputs_add(struct inputs *inputs, const char *path);
void inputs_deinit(struct inputs *inputs);

bool inputs_include(const struct inputs *inputs, const struct stat *file);
/* Whether it is the file of rules, or a launched command's program or stdin. */
bool inputs_of_options_include(const struct options *options, const struct stat *file);

/*
 * Oldest first, and core files last; `options` tell where their binaries are. Among several, one
 * that cannot be read is named and skipped, unless all are.
 */
MUST_CHECK struct error *inputs_read(const struct inputs *inputs,
                                     const struct sampler_options *options, struct sink *sink);
