#include "sampler/unwind/image.h"

#include <string.h>

enum {
    MAX_SEGMENTS = 256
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
