/* Numbered byte strings in unnamed temporary files, which take no memory however many they are. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct spill;

/* In $TMPDIR, or else in /var/tmp, which is seldom held in memory, or /tmp. */
MUST_CHECK struct error *spill_create(struct spill **spill);
void spill_destroy(struct spill *spill);

MUST_CHECK struct error *spill_write(struct spill *spill, uint64_t number, const void *bytes,
                                     size_t size);
/* The bytes last until the next call. There are none for a number that was not written. */
MUST_CHECK struct error *spill_read(struct spill *spill, uint64_t number, const void **bytes,
                                    size_t *size);
