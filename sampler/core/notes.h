/* The notes of a core file, whose layouts are those of Linux on any 64-bit processor. */
#pragma once

#include "base/limits.h"
#include "sampler/core/core_file.h"

#include <libelf.h>

/* Of all segments of one core. A thread's notes take 12 KiB with AMX. */
struct note_budget {
    uint64_t bytes, segments;
};

#define NOTE_BUDGET ((struct note_budget){UINT64_C(16384) * LIMIT_THREADS, 16})

/* Adds what one PT_NOTE segment tells. False if some of it could not be read. */
bool notes_read(struct core_file *core, Elf *elf, uint64_t offset, uint64_t size,
                struct note_budget *budget);
