#include "sampler/unwind/cfi.h"

#include "sampler/arch/arch.h"
#include "sampler/unwind/dwarf/reader.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <zlib.h>

enum {
    MAX_SECTION = 128 << 20
}; /* bytes that we inflate or index ourselves */

static uint64_t read_pointer(struct reader *reader, unsigned encoding)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? reader->rest.address : 0;
    if ((encoding & 0x70) > DW_EH_PE_pcrel)
        return reader_fail(reader);
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + read_unsigned(reader, 8);
    case DW_EH_PE_udata4:
        return base + read_unsigned(reader, 4);
    case DW_EH_PE_sdata4:
        return base + (int32_t)read_unsigned(reader, 4);
    default:
        return reader_fail(reader);
    }
}

/* Returns the next entry's offset, or 0 if there is no entry at this one. */
static uint64_t read_entry(const struct cfi_section *section, uint64_t offset,
                           Dwarf_CFI_Entry *entry)
{
    static const unsigned char identity[EI_NIDENT] = {
        [EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
    Elf_Data data = {.d_buf = (void *)section->contents.bytes, .d_size = section->contents.size};
    Dwarf_Off next = 0;
    bool read = offset < data.d_size &&
                dwarf_next_cfi(identity, &data, section->is_eh_frame, offset, &next, entry) == 0;
    return read && next > offset ? next : 0;
}

static struct code part_of(const struct cfi_section *section, const uint8_t *start,
                           const uint8_t *end)
{
    uint64_t offset = (uintptr_t)start - (uintptr_t)section->contents.bytes;
    struct reader reader = {.rest =
                                code_from(section->contents, section->contents.address + offset)};
    return read_block(&reader, (uintptr_t)end - (uintptr_t)start);
}

static bool read_augmentation(const struct cfi_section *section, const Dwarf_CIE *cie,
                              struct fde *fde, unsigned *encoding)
{
    *encoding = DW_EH_PE_absptr;
    if (cie->augmentation[0] != 'z')
        return cie->augmentation[0] == '\0';
    struct reader data = {.rest = part_of(section, cie->augmentation_data,
                                          cie->augmentation_data + cie->augmentation_data_size)};
    const char *end = (const char *)cie->augmentation_data;
    for (const char *letter = cie->augmentation + 1; letter < end && *letter; letter++) {
        if (*letter == 'R')
            *encoding = read_unsigned(&data, 1);
        else if (*letter == 'L')
            read_unsigned(&data, 1);
        else if (*letter == 'P')
            read_pointer(&data, read_unsigned(&data, 1));
        else if (*letter == 'S')
            fde->is_signal_frame = true;
        else if (*letter != 'B' && *letter != 'G') /* aarch64's second key, and memory tags */
            return false;
        if (data.failed)
            return false;
    }
    return true;
}

static bool parse_fde(const struct cfi_section *section, const Dwarf_CFI_Entry *entry,
                      struct fde *fde)
{
    Dwarf_CFI_Entry common;
    unsigned encoding;
    *fde = (struct fde){0};
    if (dwarf_cfi_cie_p(entry) || !read_entry(section, entry->fde.CIE_pointer, &common) ||
        !dwarf_cfi_cie_p(&common) || !read_augmentation(section, &common.cie, fde, &encoding))
        return false;
    struct reader reader = {.rest = part_of(section, entry->fde.start, entry->fde.end)};
    fde->start = read_pointer(&reader, encoding);
    fde->end = fde->start + read_pointer(&reader, encoding & 0x0f);
    if (common.cie.augmentation[0] == 'z')
        read_block(&reader, read_uleb128(&reader));
    fde->odd_return = common.cie.return_address_register != arch.return_column;
    fde->code_alignment = common.cie.code_alignment_factor;
    fde->data_alignment = common.cie.data_alignment_factor;
    fde->common =
        part_of(section, common.cie.initial_instructions, common.cie.initial_instructions_end);
    fde->own = reader.rest;
    /* Linkers leave the entries of discarded functions in .debug_frame, at address 0. */
    return !reader.failed && fde->start && fde->start < fde->end;
}

static int compare_entries(const void *left, const void *right)
{
    const struct cfi_entry *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void build_index(struct cfi_section *section)
{
    Dwarf_CFI_Entry entry;
    struct fde fde;
    for (uint64_t offset = 0, next;
         offset < MAX_SECTION && (next = read_entry(section, offset, &entry)); offset = next)
        if (parse_fde(section, &entry, &fde))
            VECTOR_PUSH(&section->index, (struct cfi_entry){fde.start, offset});
    VECTOR_SORT(&section->index, compare_entries);
}

static void inflate_section(struct cfi_section *section)
{
    struct reader reader = {.rest = section->contents};
    uint32_t type = read_unsigned(&reader, 8);
    uLongf size = read_unsigned(&reader, 8);
    read_unsigned(&reader, 8);
    section->contents = (struct code){0};
    if (reader.failed || type != ELFCOMPRESS_ZLIB || size == 0 || size > MAX_SECTION)
        return;
    section->inflated = xmalloc(size);
    if (uncompress(section->inflated, &size, reader.rest.bytes, reader.rest.size) == Z_OK)
        section->contents = (struct code){section->inflated, size, 0};
}

static void load_named(struct cfi_section *section, const struct image *image, const char *name)
{
    Elf64_Shdr header;
    if (!image_section(image, name, &header))
        return;
    section->contents = image_file_part(image, header.sh_offset, header.sh_size);
    section->contents.address = header.sh_addr;
    if (header.sh_flags & SHF_COMPRESSED)
        inflate_section(section);
}

static struct code loaded_from(const struct image *image, uint64_t address)
{
    return code_from(image_code_at(image, address), address);
}

static void load_through_header(struct cfi_section *section, const struct image *image,
                                uint64_t address)
{
    struct reader reader = {.rest = loaded_from(image, address)};
    unsigned version = read_unsigned(&reader, 1), pointer_encoding = read_unsigned(&reader, 1);
    unsigned count_encoding = read_unsigned(&reader, 1), table_encoding = read_unsigned(&reader, 1);
    uint64_t contents = read_pointer(&reader, pointer_encoding);
    if (reader.failed || version != 1)
        return;
    section->contents = loaded_from(image, contents);
    section->table_base = address;
    if (table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        section->table = read_block(&reader, read_pointer(&reader, count_encoding) * 8);
}

static void load(struct cfi_section *section, const struct image *image, bool is_eh_frame)
{
    section->loaded = true;
    section->is_eh_frame = is_eh_frame;
    Elf64_Phdr segment;
    for (size_t i = 0; is_eh_frame && image_segment(image, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            load_through_header(section, image, segment.p_vaddr);
    if (section->table.size)
        return;
    load_named(section, image, is_eh_frame ? ".eh_frame" : ".debug_frame");
    build_index(section);
}

static struct cfi_entry entry_at(const struct cfi_section *section, size_t index)
{
    if (!section->table.size)
        return section->index.items[index];
    int32_t pair[2];
    memcpy(pair, section->table.bytes + index * sizeof pair, sizeof pair);
    return (struct cfi_entry){section->table_base + pair[0],
                              section->table_base + pair[1] - section->contents.address};
}

static bool search(const struct cfi_section *section, uint64_t address, struct fde *fde)
{
    size_t low = 0, high = section->table.size ? section->table.size / 8 : section->index.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (entry_at(section, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    Dwarf_CFI_Entry entry;
    return low && read_entry(section, entry_at(section, low - 1).offset, &entry) &&
           parse_fde(section, &entry, fde) && address >= fde->start && address < fde->end;
}

bool cfi_find(struct cfi *cfi, const struct image *image, uint64_t address, struct fde *fde)
{
    struct cfi_section *sections[] = {&cfi->eh_frame, &cfi->debug_frame};
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++) {
        if (!sections[i]->loaded)
            load(sections[i], image, sections[i] == &cfi->eh_frame);
        if (search(sections[i], address, fde))
            return true;
    }
    return false;
}

void cfi_deinit(struct cfi *cfi)
{
    struct cfi_section *sections[] = {&cfi->eh_frame, &cfi->debug_frame};
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++) {
        VECTOR_DEINIT(&sections[i]->index);
        free(sections[i]->inflated);
    }
    *cfi = (struct cfi){0};
}
