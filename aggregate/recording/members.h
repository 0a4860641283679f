/* Compresses text into gzip members, each of which reaches the file only once it is finished. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct member_writer *member_writer_create(int fd);
void member_writer_destroy(struct member_writer *writer);

void member_add(struct member_writer *writer, const char *text, size_t size);
/* Returns 0 or an errno value. An empty member is not written. */
MUST_CHECK int member_finish(struct member_writer *writer);

/* The text in the unfinished member, and the bytes in the file. */
size_t member_text_size(const struct member_writer *writer);
uint64_t member_file_size(const struct member_writer *writer);
