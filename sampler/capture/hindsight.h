/*
 * A lookout without priority tends to get its CPU when a thread begins or ends a wait, and so sees
 * it after the change. Where perf is permitted, the thread's log of switches gives that away.
 */
#pragma once

#include "sampler/capture/capture.h"

/* Between shots: marks a capture that does not show what its thread did at the instant. */
void hindsight_review(struct capture *capture, int64_t instant_ns);
