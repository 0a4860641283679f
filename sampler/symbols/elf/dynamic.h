/* Reads PT_DYNAMIC, which needs no sections: the exported symbols, and what GOT slots stand for. */
#pragma once

#include "sampler/symbols/elf/symbols.h"
#include "sampler/unwind/image.h"

struct dynamic {
    struct symbol_table symbols;
    struct span relocations[2]; /* of Elf64_Rela: the PLT's, and the rest */
    struct ranges slots;        /* to the relocation's address in memory; filled on first use */
    bool slots_listed;
    struct range got;
};

/* Leaves empty what is missing or damaged. */
void dynamic_init(struct dynamic *dynamic, const struct image *image, Elf *elf);
void dynamic_deinit(struct dynamic *dynamic);

/*
 * The symbol that the loader puts in a GOT slot. Where the slot is filled from within the image
 * instead, returns NULL and gives the function, or its IFUNC resolver, in `address`; else 0 there.
 */
const char *dynamic_slot_symbol(struct dynamic *dynamic, uint64_t slot, uint64_t *address);
