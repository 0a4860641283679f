/* Gives code locations their names, inline frames and lines, once for each distinct location. */
#pragma once

#include "base/stack_cache.h"
#include "sampler/unwind/image.h"

struct symbolizer_options {
    const char *const *debuginfo_dirs; /* searched before the standard places */
    size_t debuginfo_dir_count;
    bool debuginfod;
    const _Atomic bool *interrupted; /* ends the waiting for debuginfod; may be NULL */
};

/* Owns the modules, frames and stacks that it returns. Destroy it before the images. */
struct symbolizer *symbolizer_create(const struct symbolizer_options *options);
void symbolizer_destroy(struct symbolizer *symbolizer);

/*
 * The one stack for these locations and this ending. Slow when it meets an image first. It lasts
 * until the next symbolizer_trim, or for as long as stack_hold holds it.
 */
const struct stack *symbolizer_stack(struct symbolizer *symbolizer,
                                     const struct location *locations, uint32_t depth,
                                     enum stack_end end);
/* When it is full, symbolizer_trim frees the stacks but those held and those `in_use`, or NULL
 * there. */
bool symbolizer_is_full(const struct symbolizer *symbolizer);
void symbolizer_trim(struct symbolizer *symbolizer, const struct stack *const *in_use,
                     size_t count);

/*
 * Names the data at an address as linked: `pool.shards[3].mutex` with DWARF, else `pool+0x40`.
 * NULL if no symbol covers it. Lasts as long as the symbolizer. The first call reads all of the
 * DWARF; unless `thorough`, only if there is little of it.
 */
const char *symbolizer_variable(struct symbolizer *symbolizer, const struct image *image,
                                uint64_t address, bool thorough);

/* Takes the next thing that the user should know, such as a damaged debug file, or NULL. */
char *symbolizer_take_warning(struct symbolizer *symbolizer);
