/*
 * Steps over a frame of code without unwind tables, such as a JIT's. The register may well hold an
 * outer function's frame pointer, which leads to the root just as soundly but leaves out callers.
 * So each step needs evidence that the frame is this function's.
 */
#pragma once

#include "sampler/unwind/cursor.h"

/* As cursor_step. */
bool frame_pointer_step(struct cursor *cursor);
