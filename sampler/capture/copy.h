/* Copies, from a thread that stands still, all that its registers and its call point to. */
#pragma once

#include "sampler/messages/request.h"
#include "sampler/target/target.h"

struct sampled_thread;

/* Its stack as far as its plan says, then what copy_context and the probes want. */
void copy_thread(const struct sampled_thread *thread, struct raw_sample *draft);
/* The code at its PC and its call's timeout, where resolve will need them. */
void copy_context(struct raw_sample *draft);
/* The stack and that context, of any target. */
void copy_memory(const struct target_reader *target, const struct copy_plan *plan,
                 struct raw_sample *draft);
