/*
 * Puts Python frames among the native ones, each just beneath the call of the interpreter that runs
 * it. Nothing is left out: a report hides the interpreter's own frames.
 */
#pragma once

#include "sampler/messages/queue.h"
#include "sampler/messages/raw_sample.h"
#include "sampler/probes/python/stack_copy.h"

/* Whether the native stack shows that the thread is running Python code. */
bool python_walk_has_frames(const struct python_image *interpreter, const struct raw_sample *raw,
                            const struct walk *walk);

/*
 * Replaces the message's stack. `locations` has one for each frame of the copy. Returns false, and
 * changes nothing, if the two stacks do not fit each other.
 */
bool python_merge(struct python_image *interpreter, const struct raw_sample *raw,
                  const struct walk *walk, const struct python_copy *copy,
                  const struct location *locations, struct message *message);
