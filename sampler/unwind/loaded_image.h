/* Reads code out of a target: for images whose file is out of reach, and to check the rest. */
#pragma once

#include "sampler/target/target.h"
#include "sampler/unwind/image.h"

enum {
    FINGERPRINT_SIZE = 4096
};

/* Bytes that tell one ELF file from another in memory: its build id, or else its first page. */
struct fingerprint {
    uint64_t address; /* as linked */
    size_t size;
    uint8_t *bytes;
    bool is_build_id;
};

/* `size` is 0 for an image that loads nothing. */
void fingerprint_init(struct fingerprint *fingerprint, const struct image *image);
void fingerprint_deinit(struct fingerprint *fingerprint);

enum match {
    MATCH_YES,
    MATCH_NO,
    MATCH_UNKNOWN, /* the process has ended, or is closed to us */
};

/* `bias` is an address in the process minus the same address as linked. */
enum match loaded_image_match(const struct target_reader *target,
                              const struct fingerprint *fingerprint, uint64_t bias);
/* Finds the bias at which `mapping` is a part of the image. */
enum match loaded_image_find_bias(const struct target_reader *target, const struct mapping *mapping,
                                  const struct image *image, const struct fingerprint *fingerprint,
                                  uint64_t *bias);

/* Sets the image's `bytes`, which the caller frees, and its `size`. */
bool loaded_image_copy(const struct target_reader *target, const struct mapping *mapping,
                       struct image *image);
