#include "sampler/symbols/elf/dynamic.h"

#include <string.h>

#define TAG_LIMIT 4096

struct tags {
    const struct image *image;
    uint64_t value[DT_NUM];
    uint64_t gnu_hash;
};

static bool read_at(const struct image *image, uint64_t address, void *value, size_t size)
{
    const uint8_t *bytes = image_bytes_at(image, address, size);
    if (bytes)
        memcpy(value, bytes, size);
    return bytes;
}

static struct span span_at(const struct image *image, uint64_t address, uint64_t size)
{
    const uint8_t *bytes = address && size ? image_bytes_at(image, address, size) : NULL;
    return (struct span){bytes, bytes ? size : 0};
}

static void read_tags(struct tags *tags)
{
    GElf_Phdr segment;
    Elf64_Dyn entry;
    for (size_t index = 0; image_segment(tags->image, index, &segment); index++) {
        if (segment.p_type != PT_DYNAMIC)
            continue;
        for (size_t i = 0; i < TAG_LIMIT && i < segment.p_filesz / sizeof entry; i++) {
            if (!read_at(tags->image, segment.p_vaddr + i * sizeof entry, &entry, sizeof entry) ||
                entry.d_tag == DT_NULL)
                break;
            if (entry.d_tag == DT_GNU_HASH)
                tags->gnu_hash = entry.d_un.d_ptr;
            else if (entry.d_tag > 0 && entry.d_tag < DT_NUM)
                tags->value[entry.d_tag] = entry.d_un.d_val;
        }
        return;
    }
}

/* No tag gives the number of symbols, but the last hash chain ends at the last of them. */
static uint64_t count_symbols(const struct tags *tags)
{
    uint32_t word;
    if (tags->value[DT_HASH])
        return read_at(tags->image, tags->value[DT_HASH] + 4, &word, sizeof word) ? word : 0;
    struct {
        uint32_t buckets, first_symbol, filter_words, shift;
    } header;
    if (!tags->gnu_hash || !read_at(tags->image, tags->gnu_hash, &header, sizeof header))
        return 0;
    uint64_t address = tags->gnu_hash + sizeof header + header.filter_words * UINT64_C(8);
    struct span buckets = span_at(tags->image, address, header.buckets * sizeof word);
    uint64_t last = 0;
    for (size_t i = 0; i < buckets.size; i += sizeof word) {
        memcpy(&word, buckets.bytes + i, sizeof word);
        last = word > last ? word : last;
    }
    if (!last || last < header.first_symbol)
        return header.first_symbol;
    uint64_t chains = address + buckets.size - header.first_symbol * sizeof word;
    for (; read_at(tags->image, chains + last * sizeof word, &word, sizeof word); last++)
        if (word & 1)
            return last + 1;
    return 0;
}

void dynamic_init(struct dynamic *dynamic, const struct image *image, Elf *elf)
{
    *dynamic = (struct dynamic){.symbols = symbol_table_of(elf, ".dynsym")};
    struct tags tags = {.image = image};
    read_tags(&tags);
    struct section got;
    if (section_named(elf, ".got", &got))
        dynamic->got =
            (struct range){got.header.sh_addr, got.header.sh_addr + got.header.sh_size, 0};
    const uint64_t *value = tags.value;
    dynamic->relocations[0] = span_at(image, value[DT_JMPREL], value[DT_PLTRELSZ]);
    dynamic->relocations[1] = span_at(image, value[DT_RELA], value[DT_RELASZ]);
    struct span strings = span_at(image, value[DT_STRTAB], value[DT_STRSZ]);
    if (!dynamic->symbols.entries.bytes && strings.bytes && !strings.bytes[strings.size - 1])
        dynamic->symbols = (struct symbol_table){
            span_at(image, value[DT_SYMTAB], count_symbols(&tags) * sizeof(Elf64_Sym)), strings,
            true};
}

void dynamic_deinit(struct dynamic *dynamic)
{
    ranges_deinit(&dynamic->slots);
}

static void list_slots(struct dynamic *dynamic, struct span table)
{
    Elf64_Rela entry;
    for (size_t at = 0; at + sizeof entry <= table.size; at += sizeof entry) {
        memcpy(&entry, table.bytes + at, sizeof entry);
        /* Not the types that fill variables: the program may have changed those since. */
        unsigned type = ELF64_R_TYPE(entry.r_info);
        bool in_got = entry.r_offset >= dynamic->got.start && entry.r_offset < dynamic->got.end;
        if ((type == arch.relocations.relative && in_got) || type == arch.relocations.jump_slot ||
            type == arch.relocations.global_data || type == arch.relocations.irelative)
            ranges_add(&dynamic->slots, entry.r_offset, entry.r_offset + 1,
                       (uintptr_t)(table.bytes + at));
    }
}

const char *dynamic_slot_symbol(struct dynamic *dynamic, uint64_t slot, uint64_t *address)
{
    for (size_t i = 0; !dynamic->slots_listed && i < ARRAY_LENGTH(dynamic->relocations); i++)
        list_slots(dynamic, dynamic->relocations[i]);
    dynamic->slots_listed = true;
    *address = 0;
    const struct range *range = ranges_find(&dynamic->slots, slot);
    if (!range)
        return NULL;
    Elf64_Rela entry;
    Elf64_Sym symbol;
    memcpy(&entry, (const void *)(uintptr_t)range->value, sizeof entry);
    if (ELF64_R_SYM(entry.r_info))
        return symbol_table_entry(&dynamic->symbols, ELF64_R_SYM(entry.r_info), &symbol);
    *address = entry.r_addend;
    return NULL;
}
