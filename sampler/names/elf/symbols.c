#include "sampler/names/elf/symbols.h"

#include "base/demangle.h"

#include <string.h>

const char *symbol_table_entry(const struct symbol_table *table, size_t index, Elf64_Sym *entry)
{
    if (index >= table->entries.size / sizeof *entry)
        return NULL;
    memcpy(entry, table->entries.bytes + index * sizeof *entry, sizeof *entry);
    const char *name = span_string(table->strings, entry->st_name);
    return name && *name ? name : NULL;
}

struct symbol_table symbol_table_of(Elf *elf, const char *section_name)
{
    struct section entries, strings;
    if (!section_named(elf, section_name, &entries) ||
        !section_at(elf, entries.header.sh_link, &strings) ||
        strings.header.sh_type != SHT_STRTAB || strings.contents.bytes[strings.contents.size - 1] ||
        ((entries.header.sh_flags | strings.header.sh_flags) & SHF_COMPRESSED))
        return (struct symbol_table){0};
    return (struct symbol_table){entries.contents, strings.contents,
                                 entries.header.sh_type == SHT_DYNSYM};
}

static bool is_of_kind(const Elf64_Sym *entry, enum symbol_kind kind)
{
    int type = ELF64_ST_TYPE(entry->st_info);
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
        return false;
    if (kind == SYMBOL_VARIABLE)
        return type == STT_OBJECT && entry->st_size;
    /* Hand-written assembly often gives a size and no type. */
    return type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && entry->st_size);
}

/* Exported first, so that a debug file changes no name; poll before __poll; then by binding. */
static unsigned rank_of(const Elf64_Sym *entry, const char *name, bool exported)
{
    unsigned underscores = 0;
    while (underscores < 3 && name[underscores] == '_')
        underscores++;
    int binding = ELF64_ST_BIND(entry->st_info);
    unsigned weakness = binding == STB_GLOBAL ? 0 : binding == STB_LOCAL ? 2 : 1;
    return !entry->st_size << 5 | !exported << 4 | underscores << 2 | weakness;
}

void symbols_add(struct symbols *symbols, const struct symbol_table *table, enum symbol_kind kind)
{
    for (size_t i = 0; i < table->entries.size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym entry;
        const char *name = symbol_table_entry(table, i, &entry);
        if (!name || !is_of_kind(&entry, kind))
            continue;
        name = demangle_skip_internal_prefix(name);
        uint64_t end = entry.st_value + (entry.st_size ? entry.st_size : 1);
        ranges_add(&symbols->ranges, entry.st_value, end, symbols->list.count);
        VECTOR_PUSH(&symbols->list, (struct symbol){name, entry.st_value, entry.st_size,
                                                    rank_of(&entry, name, table->exported)});
    }
}

void symbols_deinit(struct symbols *symbols)
{
    VECTOR_DEINIT(&symbols->list);
    ranges_deinit(&symbols->ranges);
}

static bool is_better(const struct symbol *a, const struct symbol *b)
{
    if (a->rank != b->rank)
        return a->rank < b->rank;
    size_t a_length = strcspn(a->name, "@"), b_length = strcspn(b->name, "@");
    return a_length != b_length ? a_length < b_length : strcmp(a->name, b->name) < 0;
}

const struct symbol *symbols_find(struct symbols *symbols, uint64_t address)
{
    const struct symbol *best = NULL;
    for (const struct range *range = ranges_find(&symbols->ranges, address); range;
         range = ranges_find_next(&symbols->ranges, address, range)) {
        const struct symbol *symbol = &symbols->list.items[range->value];
        if (best && best->size && symbol->start != best->start)
            break;
        if (!best || is_better(symbol, best))
            best = symbol;
    }
    return best;
}
