/* Inflates compressed sections, but not to a size that only a hostile file would ask for. */
#pragma once

#include "sampler/symbols/elf/sections.h"

/* Each returns bytes that the caller frees, or NULL. */

/* A section with SHF_COMPRESSED (zlib or zstd) or, in the old style, one named .zdebug_*. */
uint8_t *inflate_section(struct span packed, bool old_style, size_t *size);
uint8_t *inflate_xz(struct span packed, size_t *size);
