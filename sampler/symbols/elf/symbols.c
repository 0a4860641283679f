#include "sampler/symbols/elf/symbols.h"

#include "base/demangle.h"

#include <string.h>

/* Leaves the name unread, which would be a cache miss for each of a hundred thousand symbols. */
static const char *read_entry(const struct symbol_table *table, size_t index, Elf64_Sym *entry)
{
    if (index >= table->entries.size / sizeof *entry)
        return NULL;
    memcpy(entry, table->entries.bytes + index * sizeof *entry, sizeof *entry);
    return span_string(table->strings, entry->st_name);
}

const char *symbol_table_entry(const struct symbol_table *table, size_t index, Elf64_Sym *entry)
{
    const char *name = read_entry(table, index, entry);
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
static unsigned rank_of(const struct symbol *symbol)
{
    unsigned underscores = 0;
    while (underscores < 3 && symbol->name[underscores] == '_')
        underscores++;
    unsigned weakness = symbol->binding == STB_GLOBAL ? 0 : symbol->binding == STB_LOCAL ? 2 : 1;
    return !symbol->size << 5 | !symbol->exported << 4 | underscores << 2 | weakness;
}

void symbols_add(struct symbols *symbols, const struct symbol_table *table, enum symbol_kind kind)
{
    for (size_t i = 0; i < table->entries.size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym entry;
        const char *name = read_entry(table, i, &entry);
        if (!name || !is_of_kind(&entry, kind))
            continue;
        uint64_t end = entry.st_value + (entry.st_size ? entry.st_size : 1);
        ranges_add(&symbols->ranges, entry.st_value, end, symbols->list.count);
        VECTOR_PUSH(&symbols->list, (struct symbol){name, entry.st_value, entry.st_size,
                                                    ELF64_ST_BIND(entry.st_info), table->exported});
    }
}

void symbols_deinit(struct symbols *symbols)
{
    VECTOR_DEINIT(&symbols->list);
    ranges_deinit(&symbols->ranges);
}

static bool is_better(const struct symbol *a, const struct symbol *b)
{
    if (rank_of(a) != rank_of(b))
        return rank_of(a) < rank_of(b);
    size_t a_length = strcspn(a->name, "@"), b_length = strcspn(b->name, "@");
    return a_length != b_length ? a_length < b_length : strcmp(a->name, b->name) < 0;
}

const struct symbol *symbols_find(struct symbols *symbols, uint64_t address)
{
    const struct symbol *best = NULL;
    for (const struct range *range = ranges_find(&symbols->ranges, address); range;
         range = ranges_find_next(&symbols->ranges, address, range)) {
        struct symbol *symbol = &symbols->list.items[range->value];
        if (!*symbol->name)
            continue;
        symbol->name = demangle_skip_internal_prefix(symbol->name);
        if (best && best->size && symbol->start != best->start)
            break;
        if (!best || is_better(symbol, best))
            best = symbol;
    }
    return best;
}
