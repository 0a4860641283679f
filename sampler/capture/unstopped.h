/*
 * Completes a capture under --stop none, where the thread moves on while it is looked at.
 *
 * Its log of switches says whether it ran or waited at the shot's instant. The stack is then that
 * of its latest perf sample, or of a wait.
 */
#pragma once

#include "sampler/capture/capture.h"

/* `draft` is from look_at. `period_ns` is the longest between two perf samples. */
void unstopped_complete(struct capture *draft, int64_t instant_ns, int64_t period_ns,
                        uint8_t *scratch);
