/* An image's symbols by address, gathered from all its tables, with one name for all aliases. */
#pragma once

#include "sampler/symbols/elf/ranges.h"
#include "sampler/symbols/elf/sections.h"

struct symbol_table {
    struct span entries; /* of Elf64_Sym, perhaps unaligned */
    struct span strings;
    bool exported; /* the dynamic table, which is there with or without debug files */
};

/* Returns the entry's name, or NULL if it has none or there is no such entry. */
const char *symbol_table_entry(const struct symbol_table *table, size_t index, Elf64_Sym *entry);
/* The table in the section of that name; empty if there is none. */
struct symbol_table symbol_table_of(Elf *elf, const char *section_name);

struct symbol {
    const char *name; /* as in the file */
    uint64_t start, size;
    unsigned char binding;
    bool exported;
};

/* A zeroed one is empty. */
struct symbols {
    VECTOR(struct symbol) list;
    struct ranges ranges; /* to indexes in the list */
};

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_VARIABLE,
};

void symbols_add(struct symbols *symbols, const struct symbol_table *table, enum symbol_kind kind);
void symbols_deinit(struct symbols *symbols);

/* The symbol that covers the address, or NULL. One without a size covers its first byte only. */
const struct symbol *symbols_find(struct symbols *symbols, uint64_t address);
