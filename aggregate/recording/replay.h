/* Turns the records of one run back into its events, and refuses those that break its rules. */
#pragma once

#include "aggregate/json/value.h"
#include "base/sink.h"

struct replay;

/*
 * Sends nothing yet. ERROR_FORMAT for a header that is invalid or of a newer version. In a lasting
 * replay no definition changes or is freed before replay_destroy, so it refuses a thread's rename.
 */
MUST_CHECK struct error *replay_create(const struct value *header, struct sink *sink, bool lasting,
                                       struct replay **replay);
void replay_destroy(struct replay *replay);
const struct run *replay_run(const struct replay *replay);

/* Any record but a header. One of an unknown type is ignored. */
MUST_CHECK struct error *replay_record(struct replay *replay, const char *type,
                                       const struct value *record);

/* Whether the end record has come. Its event waits for replay_end, so a warning can precede it. */
bool replay_is_complete(const struct replay *replay);
MUST_CHECK struct error *replay_end(struct replay *replay);
