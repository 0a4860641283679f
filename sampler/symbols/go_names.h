/* Functions, inlined calls and lines from a Go program's own table, which stripping leaves in. */
#pragma once

#include "sampler/symbols/dwarf/source.h"
#include "sampler/unwind/go_table.h"

struct go_names {
    const struct image *image;
    struct go_table table;
    const struct inline_layout *layout; /* NULL if none fits */
    uint64_t data;                      /* what the offsets of functions' data count from */
};

/* Owns nothing. Of an image that is not Go's, it finds nothing. */
void go_names_init(struct go_names *names, const struct image *image);

/* Fills `frames` and returns true, if the address is in Go's code. */
bool go_names_find(const struct go_names *names, uint64_t address, source_frames *frames);
/* The name of the function that starts there, which the caller frees; or NULL. */
char *go_names_starting_at(const struct go_names *names, uint64_t address);
