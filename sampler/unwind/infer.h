/*
 * Works out the frame pointer of a thread that was read from outside. A stack is full of stale
 * frames that chain to the root just as well as the true ones, so a search for a plausible value
 * is often wrong. The function's own code must say where to look.
 */
#pragma once

#include "sampler/unwind/cursor.h"

/* Call at a frame that needs the frame pointer and has the real one. */
void infer_learn(const struct cursor *cursor);

/* Sets the frame pointer for the frame that the cursor has located, or ends the walk. */
bool infer_frame_pointer(struct cursor *cursor);
