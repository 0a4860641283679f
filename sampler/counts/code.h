/* Finds the files and names the stacks of a lock table, though its processes may be long gone. */
#pragma once

#include "base/lock_table.h"
#include "sampler/symbols/symbolizer.h"

/* Set the first three in a zeroed one. */
struct counted_code {
    const struct lock_table *table;
    struct image_cache *images;
    struct symbolizer *symbolizer;
    VECTOR(struct counted_module *) modules; /* these two by their ids in the table */
    VECTOR(const struct stack *) stacks;
};

struct counted_module {
    char path[sizeof((struct table_module *)0)->path]; /* raw */
    struct cached_image *cached; /* NULL until its code or its variables are wanted */
};

void counted_code_deinit(struct counted_code *code);

/* Each gives NULL for an id of 0, or one that is out of range. What it gives lasts until deinit. */
const char *counted_code_path(struct counted_code *code, uint32_t module);
const struct image *counted_code_image(struct counted_code *code, uint32_t module);
const struct stack *counted_code_stack(struct counted_code *code, uint32_t frame);
