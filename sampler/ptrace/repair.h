/* Undoes what a stop has done to the system call that it landed in. */
#pragma once

#include "sampler/messages/raw_sample.h"
#include "sampler/ptrace/continuation.h"

/*
 * Call it first in every stop, so that a restart is in place even if we die the next moment. Where
 * that is not enough, it leaves a continuation to be begun in place of letting the thread go.
 */
enum repair_outcome repair_call(const struct stop *stop, const struct stopped_thread *thread,
                                struct continuation **continuation);
