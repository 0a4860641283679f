#include "sampler/unwind/image.h"

#include <string.h>

enum {
    MAX_SEGMENTS = 256,
    MAX_NOTES = 65536, /* bytes of one segment that are searched */
};

/* Headers are copied before they are checked: the file's owner can change them at any time. */
bool image_segment(const struct image *image, size_t index, Elf64_Phdr *segment)
{
    Elf64_Ehdr header;
    if (!image->bytes || image->size < sizeof header)
        return false;
    memcpy(&header, image->bytes, sizeof header);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phentsize != sizeof *segment ||
        index >= header.e_phnum || index >= MAX_SEGMENTS || header.e_phoff > image->size ||
        index >= (image->size - header.e_phoff) / sizeof *segment)
        return false;
    memcpy(segment, image->bytes + header.e_phoff + index * sizeof *segment, sizeof *segment);
    return true;
}

struct code image_code_at(const struct image *image, uint64_t address)
{
    Elf64_Phdr segment;
    for (size_t i = 0; image_segment(image, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || segment.p_offset > image->size)
            continue;
        size_t left = image->size - segment.p_offset;
        size_t size = segment.p_filesz < left ? segment.p_filesz : left;
        if (address - segment.p_vaddr < size)
            return (struct code){image->bytes + segment.p_offset, size, segment.p_vaddr};
    }
    return (struct code){0};
}

const uint8_t *image_bytes_at(const struct image *image, uint64_t address, size_t size)
{
    struct code rest = code_from(image_code_at(image, address), address);
    return size <= rest.size ? rest.bytes : NULL;
}

static struct code find_note(const struct image *image, const Elf64_Phdr *notes, const char *name,
                             uint32_t type)
{
    size_t size = notes->p_filesz < MAX_NOTES ? notes->p_filesz : MAX_NOTES;
    const uint8_t *bytes = image_bytes_at(image, notes->p_vaddr, size);
    uint64_t padding = notes->p_align == 8 ? 7 : 3;
    Elf64_Nhdr note;
    for (uint64_t at = 0; bytes && at + sizeof note <= size;) {
        memcpy(&note, bytes + at, sizeof note);
        uint64_t contents = (at + sizeof note + note.n_namesz + padding) & ~padding;
        if (contents + note.n_descsz > size)
            break;
        if (note.n_type == type && note.n_namesz > strlen(name) &&
            memcmp(bytes + at + sizeof note, name, strlen(name) + 1) == 0)
            return (struct code){bytes + contents, note.n_descsz, notes->p_vaddr + contents};
        at = (contents + note.n_descsz + padding) & ~padding;
    }
    return (struct code){0};
}

struct code image_note(const struct image *image, const char *name, uint32_t type)
{
    struct code note = {0};
    Elf64_Phdr segment;
    for (size_t i = 0; !note.bytes && image_segment(image, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            note = find_note(image, &segment, name, type);
    return note;
}

struct code image_file_part(const struct image *image, uint64_t offset, uint64_t size)
{
    struct code rest = code_from((struct code){image->bytes, image->size, 0}, offset);
    return size <= rest.size ? (struct code){rest.bytes, size, offset} : (struct code){0};
}

static bool copy_part(const struct image *image, uint64_t offset, void *copy, size_t size)
{
    struct code part = image_file_part(image, offset, size);
    if (part.size)
        memcpy(copy, part.bytes, size);
    return part.size != 0;
}

/* Not through libelf, which writes to the headers that the naming thread is reading. */
bool image_section(const struct image *image, const char *name, Elf64_Shdr *section)
{
    Elf64_Ehdr header;
    Elf64_Shdr names;
    if (!copy_part(image, 0, &header, sizeof header) ||
        !copy_part(image, header.e_shoff + header.e_shstrndx * sizeof names, &names, sizeof names))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        if (!copy_part(image, header.e_shoff + i * sizeof *section, section, sizeof *section))
            return false;
        struct code found =
            image_file_part(image, names.sh_offset + section->sh_name, strlen(name) + 1);
        if (found.size && memcmp(found.bytes, name, found.size) == 0)
            return section->sh_type != SHT_NOBITS;
    }
    return false;
}
