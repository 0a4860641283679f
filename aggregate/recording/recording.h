/* Writes a run's events as gzipped JSON Lines, and reads them back. See docs/formats.md. */
#pragma once

#include "base/sink.h"

#define RECORDING_VERSION 1

/* Writes to `fd`, which stays the caller's. `label` names the file in errors. */
struct recording_writer *recording_writer_create(int fd, const char *label);
void recording_writer_destroy(struct recording_writer *writer);

/* Finishes a gzip member every few seconds and at the end of each run. */
struct sink *recording_writer_sink(struct recording_writer *writer);
uint64_t recording_writer_size(const struct recording_writer *writer);

/*
 * Sends the sink every run in `fd`, which may be a pipe. A torn file gives its finished members,
 * an EVENT_WARNING and END_TORN, and is no error. ERROR_FORMAT: it is no recording, a newer
 * one, or past a limit.
 */
MUST_CHECK struct error *recording_read(int fd, const char *label, struct sink *sink);
