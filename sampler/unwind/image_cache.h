/* Finds the image behind a mapping, and holds what the unwinder works out about each image. */
#pragma once

#include "base/table.h"
#include "sampler/unwind/cfi.h"
#include "sampler/unwind/elf_file.h"
#include "sampler/unwind/go_table.h"
#include "sampler/unwind/loaded_image.h"

struct cached_image {
    struct image image;
    struct fingerprint fingerprint;
    struct elf_file file; /* zeroed if the bytes came from memory */
    struct cfi cfi;
    struct go_table go;
    bool go_sought;
    struct table rules[2]; /* by address as linked: for a PC, and for a return address */
};

/* The process on whose behalf an image is looked for. */
struct requester {
    struct target_reader target;
    struct target_identity identity;
    int root_fd; /* belongs to the cache */
};

void requester_init(struct requester *requester, const struct target_reader *target);
/* Brings `identity` and `root_fd` up to date, unless the process has ended. */
void requester_update(struct requester *requester, struct image_cache *cache);

/* The ELF image that is loaded at `mapping`, or NULL. */
struct cached_image *image_cache_load(struct image_cache *cache, const struct requester *requester,
                                      const struct mapping *mapping, uint64_t *bias);
/* An image without bytes, for a mapped file that image_cache_load cannot make sense of. */
NEVER_NULL struct cached_image *image_cache_opaque(struct image_cache *cache, const char *path);
/* A new [anon] image. Past a limit, processes share one that has no `inner_pid`. */
NEVER_NULL struct cached_image *image_cache_anonymous(struct image_cache *cache,
                                                      const struct requester *requester,
                                                      const struct maps *maps);
