/*
 * The stacks that a run has defined, by their ids in the recording. A recording need not say when
 * it has done with a stack, so those that do not fit in memory wait in a temporary file.
 */
#pragma once

#include "aggregate/recording/spill.h"
#include "base/stack_cache.h"

/* A zeroed one is empty. */
struct stack_store {
    uint64_t count; /* which is the next id */
    struct stack_cache cache;
    struct table resident; /* id -> const struct stack *, which is held */
    size_t resident_bytes;
    struct spill *spill;
    struct error *write_error, *read_error; /* of `spill` */
    VECTOR(uint8_t) packed;
    VECTOR(const struct frame *) unpacked;
};

void stack_store_deinit(struct stack_store *store);

/* Copies the stack, under the next id. If the file cannot take it, it stays in memory. */
void stack_store_add(struct stack_store *store, const struct stack *stack);
/* The id will not be asked for again. */
void stack_store_remove(struct stack_store *store, uint64_t id);
/*
 * NULL if there is no such stack, or with `read_error` set. Unless it is held, the stack lasts
 * until the next call. `frames` are the run's, by id.
 */
const struct stack *stack_store_find(struct stack_store *store, uint64_t id,
                                     const struct frame *const *frames, size_t frame_count);

/* The memory that it takes now. */
size_t stack_store_bytes(const struct stack_store *store);
