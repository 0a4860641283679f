/* Turns printed frames into samples, and keeps one copy of all that those point to. */
#pragma once

#include "aggregate/dumps/syntax.h"
#include "base/sample.h"
#include "base/table.h"

/* A zeroed one is empty. */
struct stock {
    struct table strings, names, modules, frames, stacks, homes;
    size_t bytes;
};

void stock_deinit(struct stock *stock);

/* A lasting, clean copy. NULL stays NULL. */
const char *stock_text(struct stock *stock, const char *text);
/* All but the sample's thread. Tidies `frames`; without any, the thread is unreadable. */
MUST_CHECK struct error *stock_sample(struct stock *stock, printed_frames *frames,
                                      enum stack_end end, struct sample *sample);
/* The same frames, with callers missing. */
const struct stack *stock_cut(struct stock *stock, const struct stack *stack);
