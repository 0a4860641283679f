/* Decodes the next recordings on a second thread, while the caller's sink takes this one. */
#pragma once

#include "base/sink.h"

/* `paths` must last, and may have NULLs. Returns NULL if no thread can be started. */
struct read_ahead *read_ahead_create(const char *const *paths, size_t count);
void read_ahead_destroy(struct read_ahead *ahead);

/*
 * Once for each path, in their order. As recording_read, unless the file is no small, valid and
 * plain recording: then `*done` is false, the sink has had nothing, and the caller reads it as
 * usual.
 */
MUST_CHECK struct error *read_ahead_next(struct read_ahead *ahead, struct sink *sink, bool *done);
