/*
 * The user's last run, which a bare `stackshot` reports on. One private file holds its recording,
 * or the place of the recording that the run wrote for itself, or why there is neither.
 */
#pragma once

#include "base/sink.h"

struct last_run_writer;

/* `recording` is the absolute path of the run's own recording, or NULL to keep a copy. */
struct last_run_writer *last_run_writer_create(const char *recording);
void last_run_writer_destroy(struct last_run_writer *last);

/*
 * Takes the events of a run, or of one on each node. Failing to keep them fails nothing. A run
 * without a shot leaves the older one in place.
 */
void last_run_write(struct last_run_writer *last, const struct event *event);
/* Of runs that overlap, the last to end wins. `recording` is where the run's own is now. */
void last_run_finish(struct last_run_writer *last, const char *recording);

struct last_run {
    char *path;
    char *id; /* that the recording must have, or NULL */
};

/* ERROR_USAGE when there has been no run. Call last_run_deinit even after an error. */
MUST_CHECK struct error *last_run_init(struct last_run *last);
void last_run_deinit(struct last_run *last);

/* Feeds the run to `sink`. `*description`, for the caller to free, tells the user which it was. */
MUST_CHECK struct error *last_run_read(const struct last_run *last, struct sink *sink,
                                       char **description);
