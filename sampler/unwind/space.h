/* The code that one process has mapped. A space, like its image cache, is for one thread. */
#pragma once

#include "sampler/target/target.h"
#include "sampler/unwind/image.h"

/* Keeps a copy of `target`, and reads its maps. Never NULL. */
struct space *space_create(struct image_cache *cache, const struct target_reader *target);
void space_destroy(struct space *space);

/*
 * Call before each batch of walks, which all come from copies taken since the previous call. It
 * costs next to nothing: the space then checks each image as walks first meet it, and reads the
 * maps again when one has changed or an address is unknown. After the process has ended, it goes
 * on with what it knew. `target` is the same process, by way of any thread that lives.
 */
void space_begin_batch(struct space *space, const struct target_reader *target);

/* As last read. `generation` is never 0, and changes when they are read again. */
const struct maps *space_maps(const struct space *space, uint64_t *generation);

/* The rest is for the unwinder. */

struct placement {
    struct cached_image *cached;
    uint64_t start, end; /* of the mapping */
    uint64_t bias;       /* an address in the process minus the same address as linked */
};

enum lookup_result {
    FOUND_CODE,
    FOUND_NOTHING,
    FOUND_CHANGE, /* what was there at the time of the copy cannot be known */
};

enum lookup_result space_find(struct space *space, uint64_t address, struct placement *placement);
/* Whether the address is in the data of an image, .bss included. */
bool space_find_data(struct space *space, uint64_t address, struct placement *placement);
/* A return address as the processor would use it. */
uint64_t space_strip_signature(const struct space *space, uint64_t address);
bool space_read_word(const struct space *space, uint64_t address, uint64_t *word);
bool space_is_core(const struct space *space);
/* By the maps as last read: for words that are unlikely to be addresses of code. */
bool space_has_code(const struct space *space, uint64_t address);
/* What the instructions around an address in `placement` say of its frame. */
struct frame_shape space_shape(struct space *space, const struct placement *placement,
                               uint64_t address);
