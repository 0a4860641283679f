/* Gives code locations their names, inline frames and lines, once for each distinct location. */
#pragma once

#include "base/stack_cache.h"
#include "sampler/unwind/image.h"

struct namer_options {
    const char *const *debuginfo_dirs; /* searched before the standard places */
    size_t debuginfo_dir_count;
    bool debuginfod;
    const _Atomic bool *interrupted; /* ends the waiting for debuginfod; may be NULL */
};

/* Owns the modules, frames and stacks that it returns. Destroy it before the images. */
struct namer *namer_create(const struct namer_options *options);
void namer_destroy(struct namer *namer);

/*
 * The one stack for these locations and this ending. Slow when it meets an image first. It lasts
 * until the next namer_trim, or for as long as stack_hold holds it.
 */
const struct stack *namer_stack(struct namer *namer, const struct location *locations,
                                uint32_t depth, enum stack_end end);
/* When it is full, namer_trim frees the stacks but those held and those `in_use`, or NULL there. */
bool namer_is_full(const struct namer *namer);
void namer_trim(struct namer *namer, const struct stack *const *in_use, size_t count);

/*
 * Names the data at an address as linked: `pool.shards[3].mutex` with DWARF, else `pool+0x40`.
 * NULL if no symbol covers it. Lasts as long as the namer. The first call reads all of the DWARF;
 * unless `thorough`, only if there is little of it.
 */
const char *namer_variable(struct namer *namer, const struct image *image, uint64_t address,
                           bool thorough);

/* Takes the next thing that the user should know, such as a damaged debug file, or NULL. */
char *namer_take_warning(struct namer *namer);
