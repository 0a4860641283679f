/* Writes a run's events as gzipped JSON Lines, and reads them back. See docs/formats.md. */
#pragma once

#include "base/sink.h"

#define RECORDING_VERSION 1

/*
 * Writes to `fd`, which stays the caller's. `label` names the file in errors. A closed pipe is an
 * error only if the caller ignores SIGPIPE. Once a write has failed, every event fails.
 */
struct recording_writer *recording_writer_create(int fd, const char *label);
void recording_writer_destroy(struct recording_writer *writer);

/* Finishes a gzip member after each header, every few seconds and at the end of each run. */
struct sink *recording_writer_sink(struct recording_writer *writer);
/* The bytes written so far. */
uint64_t recording_writer_size(const struct recording_writer *writer);

/*
 * Sends the sink every run in `fd`, which may be a pipe. A torn file gives its finished members,
 * an EVENT_WARNING and END_TORN, and is no error. ERROR_FORMAT: it is no recording, a newer
 * one, malformed, or past a limit. A run that was begun is ended even then.
 */
MUST_CHECK struct error *recording_read(int fd, const char *label, struct sink *sink);
/* The same, when the first `size` bytes have already been taken from `fd`, which is -1 if that is
 * all. */
MUST_CHECK struct error *recording_read_after(const void *start, size_t size, int fd,
                                              const char *label, struct sink *sink);

/* Whether a file is a recording, of any version, by its first RECORDING_START bytes (or all). */
#define RECORDING_START 1024
bool recording_recognise(const void *start, size_t size);

/* Reads no further than the first run's header. Fails as recording_read does. */
MUST_CHECK struct error *recording_header_read(int fd, const char *label, struct run **run);
void recording_header_destroy(struct run *run);
