/* Turns printed frames into samples, and keeps one copy of all that those point to. */
#pragma once

#include "aggregate/dumps/syntax.h"
#include "base/sample.h"
#include "base/table.h"

/* A zeroed one is empty. */
struct intern_pool {
    struct table strings, names, modules, frames, stacks, homes;
    size_t bytes;
};

void intern_pool_deinit(struct intern_pool *pool);

/* A lasting, clean copy. NULL stays NULL. */
const char *intern_pool_text(struct intern_pool *pool, const char *text);
/* All but the sample's thread. Tidies `frames`; without any, the thread is unreadable. */
MUST_CHECK struct error *intern_pool_sample(struct intern_pool *pool, printed_frames *frames,
                                            enum stack_end end, struct sample *sample);
/* Of a lock with that name, or of one that has only an address. */
const struct lock_home *intern_pool_home(struct intern_pool *pool, const char *variable);
/* The same frames, with callers missing. */
const struct stack *intern_pool_cut(struct intern_pool *pool, const struct stack *stack);
