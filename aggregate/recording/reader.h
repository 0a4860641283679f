/* The reader's entry for read_ahead.c, whose events are used after the file has been read. */
#pragma once

#include "aggregate/recording/replay.h"
#include "base/vector.h"

typedef VECTOR(struct replay *) replay_list;

/*
 * As recording_read, but with lasting replays, which the caller destroys even after an error. It
 * also fails after `most_text` bytes of text.
 */
MUST_CHECK struct error *reader_read_lasting(int fd, const char *label, size_t most_text,
                                             struct sink *sink, replay_list *replays);
