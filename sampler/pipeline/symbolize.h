/* The last stage: names the stacks in the unwinder thread's messages, and feeds the sink. */
#pragma once

#include "base/sink.h"
#include "sampler/messages/queue.h"
#include "sampler/symbols/symbolizer.h"

struct symbolize_stage *symbolize_create(struct run *run, struct symbolizer *symbolizer,
                                         struct sink *sink);
void symbolize_destroy(struct symbolize_stage *stage);

/* Every message must come here, even after an error: from then on only the end is passed on. */
MUST_CHECK struct error *symbolize_take(struct symbolize_stage *stage, struct message *message);
