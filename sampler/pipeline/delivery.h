/* The end of the pipeline: names the stacks in the walker's messages, and feeds the sink. */
#pragma once

#include "base/sink.h"
#include "sampler/pipeline/relay.h"
#include "sampler/symbols/symbolizer.h"

struct delivery *delivery_create(struct run *run, struct symbolizer *symbolizer, struct sink *sink);
void delivery_destroy(struct delivery *delivery);

/* Every message must come here, even after an error: from then on only the end is passed on. */
MUST_CHECK struct error *delivery_handle(struct delivery *delivery, struct message *message);
