/*
 * Steps over a frame of code without unwind tables, such as a JIT's. The register may well hold an
 * outer function's frame pointer, which leads to the root just as soundly but leaves out callers.
 * So each step needs evidence that the frame is this function's.
 */
#pragma once

#include "sampler/unwind/cursor.h"

/* As cursor_step. */
bool frame_pointer_step(struct cursor *cursor);
/*
 * The same for a function that never returns, as those that start musl's threads do. It succeeds if
 * the nearest return address on the stack is the root's, so that no frame can be left out.
 */
bool frame_pointer_step_to_root(struct cursor *cursor);

bool frame_pointer_is_return_address(struct cursor *cursor, uint64_t address);
