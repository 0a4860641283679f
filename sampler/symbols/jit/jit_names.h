/* Names the generated code of one process, and knows what to tell the user where it cannot. */
#pragma once

#include "base/table.h"
#include "sampler/symbols/jit/listing.h"
#include "sampler/unwind/image.h"

/* A zeroed one is empty. */
struct jit_names {
    struct listing listings[LISTING_FORMATS];
    struct table addresses; /* what each listing had for them when last asked */
    int64_t read_at;
    uint64_t read_for; /* the stack for which the files were last read */

    /* Of the stacks with generated code, and of those among them that lack something. */
    uint64_t stacks, nameless, cut;
};

void jit_names_deinit(struct jit_names *names);

/*
 * The latest name for an address of an [anon] image, which is raw and lasts until the next call; or
 * NULL. The files are read at most once for each value of `stack`, which is never 0.
 */
const char *jit_names_find(struct jit_names *names, const struct image *image, uint64_t address,
                           uint64_t stack);

/* Each gives a warning, which the caller frees, if the counts call for one; or NULL. */
char *jit_advice_on_names(const struct jit_names *names, const struct image *image);
char *jit_advice_on_callers(const struct jit_names *names, const struct image *image);
