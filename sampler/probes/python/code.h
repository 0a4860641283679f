/* Copies what names a chain of frames: their code objects' names, files and line tables. */
#pragma once

#include "sampler/probes/python/frames.h"

/*
 * Returns `head` with the chain's frames, less those that have not begun to run, for the caller to
 * free; or NULL if they make no sense. It takes three reads, however many the frames.
 */
struct python_copy *python_code_copy(const struct python_runtime *runtime,
                                     const struct target_reader *target,
                                     const struct frame_chain *chain,
                                     const struct python_copy *head);
