/* Finds in DWARF the source line of an instruction, and the inlined calls that led to it. */
#pragma once

#include "base/vector.h"

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

struct source_frame {
    char *function; /* NULL if unknown, like the file */
    char *file;
    uint32_t line;
};

/* Outermost first: the function that holds the code, then those inlined into it. */
typedef VECTOR(struct source_frame) source_frames;

struct source *source_create(Dwarf *dwarf);
void source_destroy(struct source *source);

/*
 * Fills `frames`, or leaves them empty if DWARF does not cover the address. The first is named
 * only if `name_outermost`, since a symbol usually names it at less cost.
 */
void source_find(struct source *source, uint64_t address, bool name_outermost,
                 source_frames *frames);
void source_frames_deinit(source_frames *frames);
