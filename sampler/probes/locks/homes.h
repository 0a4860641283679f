/* Tells what kind of memory an address of one process lies in. */
#pragma once

#include "base/table.h"
#include "sampler/target/target.h"

/* Zeroed at first. */
struct homes {
    VECTOR(struct stack_span) stacks;
    struct table stack_indexes; /* by tid */
    struct maps maps;           /* read only for a lock that may be shared */
    int64_t read_ns;
    unsigned batch;
};

void homes_deinit(struct homes *homes);

/* A walk of this thread went from `sp` to `top`. */
void homes_note_stack(struct homes *homes, pid_t tid, uint64_t sp, uint64_t top);
void homes_forget_stack(struct homes *homes, pid_t tid);
bool homes_on_stack(const struct homes *homes, uint64_t address);

/* NULL if the memory is private. It lasts until a call with another `batch`. */
const struct mapping *homes_find_shared(struct homes *homes, const struct target_reader *target,
                                        unsigned batch, uint64_t address);
