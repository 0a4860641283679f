/*
 * One copy of each stack that is in use or was met lately. A program can show new stacks for ever,
 * so those that nobody holds are freed from time to time, and their ids given out again.
 */
#pragma once

#include "base/sample.h"
#include "base/table.h"
#include "base/vector.h"

/* A zeroed cache is empty. */
struct stack_cache {
    struct table entries;
    VECTOR(uint32_t) free_ids;
    VECTOR(const struct frame *) key;
    uint64_t serials;
    size_t bytes, bytes_after_trim;
};

void stack_cache_deinit(struct stack_cache *cache);

/* The one stack with these frames and this ending. Unless held, it lasts until the next trim. */
NEVER_NULL const struct stack *stack_cache_get(struct stack_cache *cache,
                                               const struct frame *const *frames, uint32_t depth,
                                               enum stack_end end);

/* Whether it has grown by STACK_CACHE_GROWTH bytes since the last trim. */
#define STACK_CACHE_GROWTH (2 << 20)
bool stack_cache_is_full(const struct stack_cache *cache);
/* Frees every stack that is not held. */
void stack_cache_trim(struct stack_cache *cache);

/* A count of references, for a stack from a cache or NULL. Deinit frees even those held. */
void stack_hold(const struct stack *stack);
void stack_release(const struct stack *stack);

/* About the memory that a cache needs for the stack. */
size_t stack_size(const struct stack *stack);
