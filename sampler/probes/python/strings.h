/* Reads CPython's str objects. */
#pragma once

#include "sampler/probes/python/layout.h"

/* How many bytes of the object are wanted, given at least the header of an ASCII string. */
size_t python_string_size(const struct python_layout *layout, const uint8_t *header);
/* UTF-8, though not yet clean, for the caller to free. NULL if the bytes are no compact string. */
char *python_string_decode(const struct python_layout *layout, const uint8_t *object, size_t size);
/* The same for an object in the target. */
char *python_string_read(const struct python_layout *layout, const struct target_reader *target,
                         uint64_t address);
