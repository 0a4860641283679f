/* Undoes what editors, terminals, pagers and logs do to text on its way into a file. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

struct paste;

/* The file is `start`, which has any byte order mark, followed by what `fd` gives. */
MUST_CHECK struct error *paste_create(const void *start, size_t size, int fd, struct paste **paste);
void paste_destroy(struct paste *paste);

/* The next line that is not blank, valid until the next call; or NULL after the last. */
MUST_CHECK struct error *paste_next(struct paste *paste, const char **line);
/* After the last line: that line if no newline ends it, or else NULL. */
const char *paste_unfinished_line(const struct paste *paste);
/* After the last line: whether it was gzipped, and is cut or damaged. */
bool paste_is_torn(const struct paste *paste);
