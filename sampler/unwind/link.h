/*
 * Works out the link register of a thread that was read from outside while it waited in a leaf
 * function, such as aarch64's syscall, ioctl or flock. The caller's own return address is on the
 * stack and names the caller, whose code shows where it calls the leaf.
 */
#pragma once

#include "base/table.h"
#include "sampler/unwind/cursor.h"

/* Starts zeroed. */
struct links {
    struct table seen;  /* what was found or what real registers gave, by the leaf's PC and SP */
    struct table calls; /* where a function calls a leaf */
};

void links_deinit(struct links *links);

/* These two are for a cursor at a leaf whose rule needs the link register. */
void links_learn(struct links *links, const struct cursor *cursor);
/* Sets the register. It is `ambiguous` if the caller has several calls, of which it is the first.
 */
bool links_infer(struct links *links, struct cursor *cursor, bool *ambiguous);
