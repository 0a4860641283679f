/* Reads lines from plain text, or from those gzip members whose checksums have been verified. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum lines_end {
    LINES_WHOLE,
    LINES_CUT,     /* the file ends within a member */
    LINES_DAMAGED, /* a member is corrupt, or what follows one is no member */
};

struct line {
    const char *text; /* NULL after the last; valid until the next call; not terminated */
    size_t size;
    bool finished; /* by a newline, which is not part of it */
};

/* The file is `start` followed by what `fd` gives. */
struct line_reader *line_reader_create(const void *start, size_t size, int fd);
void line_reader_destroy(struct line_reader *reader);

/* The file's first bytes, up to `wanted`. Only before the first line. */
MUST_CHECK struct error *line_reader_peek(struct line_reader *reader, size_t wanted,
                                          const void **bytes, size_t *size);
/* Errors do not name the file. */
MUST_CHECK struct error *line_reader_next(struct line_reader *reader, struct line *line);
/* Leaves `size` bytes of text out of the count for LIMIT_EXPANSION. */
void line_reader_exempt(struct line_reader *reader, size_t size);
/* After the last line. */
enum lines_end line_reader_end(const struct line_reader *reader);

/* Copies the start of the text that a file's first bytes hold, unverified. Returns its size. */
size_t lines_preview(const void *start, size_t size, char *text, size_t room);
