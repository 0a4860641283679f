#include "sampler/symbols/elf/sections.h"

#include "base/memory.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <stdio.h>
#include <string.h>

#define BUILD_ID_LIMIT 64

Elf *sections_open(uint8_t *bytes, size_t size)
{
    int order = BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB;
    if (!bytes || size < sizeof(Elf64_Ehdr) || memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
        bytes[EI_CLASS] != ELFCLASS64 || bytes[EI_DATA] != order)
        return NULL;
    /* libelf allocates for each section that the header claims, and uses the table in place. */
    Elf64_Ehdr header;
    memcpy(&header, bytes, sizeof header);
    if (header.e_shoff % 8 || header.e_phoff % 8 || (header.e_shoff && !header.e_shnum))
        return NULL;
    elf_version(EV_CURRENT);
    return elf_memory((char *)bytes, size);
}

bool section_at(Elf *elf, size_t index, struct section *section)
{
    size_t size;
    const char *file = elf_rawfile(elf, &size);
    GElf_Shdr *header = gelf_getshdr(elf_getscn(elf, index), &section->header);
    if (!file || !header || header->sh_type == SHT_NOBITS || !header->sh_size ||
        header->sh_offset > size || header->sh_size > size - header->sh_offset)
        return false;
    section->contents = (struct span){(const uint8_t *)file + header->sh_offset, header->sh_size};
    return true;
}

bool section_named(Elf *elf, const char *name, struct section *section)
{
    size_t count, names_index, size = strlen(name) + 1;
    struct section names;
    if (!elf || elf_getshdrnum(elf, &count) || elf_getshdrstrndx(elf, &names_index) ||
        !section_at(elf, names_index, &names) || names.contents.size < size)
        return false;
    for (size_t i = 1; i < count; i++)
        if (section_at(elf, i, section) && section->header.sh_name <= names.contents.size - size &&
            !memcmp(names.contents.bytes + section->header.sh_name, name, size))
            return true;
    return false;
}

struct span sections_build_id(Elf *elf)
{
    const void *id;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
    return size > 0 ? (struct span){id, size} : (struct span){0};
}

const char *span_string(struct span span, uint64_t offset)
{
    if (offset >= span.size)
        return NULL;
    bool ends = !span.bytes[span.size - 1] || memchr(span.bytes + offset, 0, span.size - offset);
    return ends ? (const char *)span.bytes + offset : NULL;
}

char *span_hex(struct span span)
{
    if (!span.size || span.size > BUILD_ID_LIMIT)
        return NULL;
    char *text = xmalloc(2 * span.size + 1);
    for (size_t i = 0; i < span.size; i++)
        snprintf(text + 2 * i, 3, "%02x", span.bytes[i]);
    return text;
}
