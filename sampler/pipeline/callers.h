/*
 * Tells one wait from the next at the same place. While a call lasts, the variables of its callers
 * stand still; between two calls some counter or datum nearly always changes.
 */
#pragma once

#include "sampler/capture/copy.h"

/* For `callers` in struct sample. `blocked` allows a digest of a wait outside MPI. */
uint32_t callers_digest(const struct walk *walk, const struct stack_copy *copy, bool blocked);
