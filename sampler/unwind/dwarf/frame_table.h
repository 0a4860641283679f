/*
 * What libdw and libunwind are shown in place of a target's file: one function at a made-up
 * address, with its validated entry in .eh_frame form, wherever the entry came from.
 */
#pragma once

#include "sampler/unwind/dwarf/fde.h"
#include "sampler/unwind/dwarf/validate.h"

enum {
    FRAME_TABLE_ADDRESS = 0x1000, /* Linux maps nothing below, and no stack within megabytes */
    FRAME_TABLE_INDEX_SIZE = 8,
};

/* A zeroed one is empty. */
struct frame_table {
    struct byte_buffer contents; /* one entry of .eh_frame_hdr's index, then .eh_frame */
    uint64_t pc;                 /* the chosen instruction's made-up address */
};

void frame_table_deinit(struct frame_table *table);

/* Replaces the function, and chooses its instruction at `address` as linked. */
bool frame_table_load(struct frame_table *table, const struct fde *fde, uint64_t address);
