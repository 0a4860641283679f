/*
 * Finds and reads the source file that a frame names. The name is untrusted and pages get shared,
 * so only a file that looks like source, and lies beneath a directory that the user gave, is read.
 */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct source_file {
    char *text;
    VECTOR(char *) lines; /* within `text`, and raw */
    int64_t modified_unix_ns;
    bool moved; /* found by the end of its path, since nothing has the whole of it */
};

/*
 * `roots` are canonical. Returns NULL, or why it cannot be had, as the rest of a sentence that
 * begins with its name. Call source_file_deinit either way.
 */
const char *source_file_init(struct source_file *file, const char *name, char *const *roots,
                             size_t root_count);
void source_file_deinit(struct source_file *file);
