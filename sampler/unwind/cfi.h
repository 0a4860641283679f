/* Finds the call frame information for an address, in .eh_frame or .debug_frame. */
#pragma once

#include "base/vector.h"
#include "sampler/unwind/dwarf/fde.h"
#include "sampler/unwind/image.h"

struct cfi_entry {
    uint64_t start, offset;
};

struct cfi_section {
    bool loaded, is_eh_frame;
    struct code contents;
    struct code table;              /* the linker's index, from .eh_frame_hdr */
    uint64_t table_base;            /* what its entries count from */
    VECTOR(struct cfi_entry) index; /* or else ours */
    uint8_t *inflated;
};

/* A zeroed one is ready: sections are read when they are first needed. */
struct cfi {
    struct cfi_section eh_frame, debug_frame;
};

void cfi_deinit(struct cfi *cfi);
bool cfi_find(struct cfi *cfi, const struct image *image, uint64_t address, struct fde *fde);
