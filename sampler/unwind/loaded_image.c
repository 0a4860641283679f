#include "sampler/unwind/loaded_image.h"

#include <errno.h>
#include <string.h>

enum {
    HEADERS_SIZE = 4096, /* within the first page, whatever its size */
    MAX_BUILD_ID = 64,
    MAX_COPY = 512 << 20, /* bytes of an image that is copied from memory */
};

static enum match read_memory(const struct target_reader *target, uint64_t address, void *bytes,
                              size_t size)
{
    size_t done = target_read(target, address, bytes, size);
    if (done == size)
        return MATCH_YES;
    return done || errno == EFAULT ? MATCH_NO : MATCH_UNKNOWN;
}

static bool take_fingerprint(struct fingerprint *fingerprint, const struct image *image,
                             uint64_t address, size_t size)
{
    const uint8_t *bytes = image_bytes_at(image, address, size);
    if (bytes && size)
        *fingerprint = (struct fingerprint){address, size, xmemdup(bytes, size), false};
    return bytes && size;
}

void fingerprint_init(struct fingerprint *fingerprint, const struct image *image)
{
    *fingerprint = (struct fingerprint){0};
    struct code id = image_note(image, ELF_NOTE_GNU, NT_GNU_BUILD_ID);
    if (id.size <= MAX_BUILD_ID && take_fingerprint(fingerprint, image, id.address, id.size)) {
        fingerprint->is_build_id = true;
        return;
    }
    Elf64_Phdr segment;
    for (size_t i = 0; image_segment(image, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        /* A copy from memory has no section headers, and its ELF header says so. */
        size_t skipped = segment.p_offset == 0 ? sizeof(Elf64_Ehdr) : 0;
        size_t size = segment.p_flags & PF_W ? skipped + sizeof segment : FINGERPRINT_SIZE;
        size = segment.p_filesz < size ? segment.p_filesz : size;
        if (size > skipped &&
            take_fingerprint(fingerprint, image, segment.p_vaddr + skipped, size - skipped))
            return;
    }
}

void fingerprint_deinit(struct fingerprint *fingerprint)
{
    free(fingerprint->bytes);
    *fingerprint = (struct fingerprint){0};
}

enum match loaded_image_match(const struct target_reader *target,
                              const struct fingerprint *fingerprint, uint64_t bias)
{
    uint8_t bytes[FINGERPRINT_SIZE];
    if (!fingerprint->size)
        return MATCH_NO;
    enum match read = read_memory(target, fingerprint->address + bias, bytes, fingerprint->size);
    if (read != MATCH_YES)
        return read;
    return memcmp(bytes, fingerprint->bytes, fingerprint->size) == 0 ? MATCH_YES : MATCH_NO;
}

static bool holds_code_of(const Elf64_Phdr *segment, const struct mapping *mapping)
{
    return segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
           (segment->p_offset & -(uint64_t)arch_page_size()) <= mapping->offset &&
           mapping->offset < segment->p_offset + segment->p_filesz;
}

static uint64_t bias_of(const Elf64_Phdr *segment, const struct mapping *mapping)
{
    return mapping->start - mapping->offset - (segment->p_vaddr - segment->p_offset);
}

/* lld and mold pack segments into shared file pages, so several can fit one mapping's offset. */
enum match loaded_image_find_bias(const struct target_reader *target, const struct mapping *mapping,
                                  const struct image *image, const struct fingerprint *fingerprint,
                                  uint64_t *bias)
{
    unsigned unchecked = 0;
    Elf64_Phdr segment;
    for (size_t i = 0; image_segment(image, i, &segment); i++) {
        if (!holds_code_of(&segment, mapping))
            continue;
        *bias = bias_of(&segment, mapping);
        enum match match = loaded_image_match(target, fingerprint, *bias);
        if (match == MATCH_YES)
            return MATCH_YES;
        unchecked += match == MATCH_UNKNOWN;
    }
    return unchecked == 1 ? MATCH_UNKNOWN : MATCH_NO;
}

/* glibc's loader adds the bias to these entries in place. */
static void restore_dynamic(uint8_t *bytes, size_t size, uint64_t bias)
{
    static const int64_t moved[] = {DT_HASH, DT_PLTGOT, DT_STRTAB,   DT_SYMTAB,
                                    DT_RELA, DT_JMPREL, DT_GNU_HASH, DT_VERSYM};
    Elf64_Dyn entry;
    for (size_t at = 0; at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, bytes + at, sizeof entry);
        for (size_t i = 0; i < ARRAY_LENGTH(moved); i++)
            if (entry.d_tag == moved[i] && entry.d_un.d_ptr >= bias)
                entry.d_un.d_ptr -= bias;
        memcpy(bytes + at, &entry, sizeof entry);
    }
}

/* Writable data is left out: it holds no code, tables or names. */
static bool is_copied(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_DYNAMIC ||
           (segment->p_type == PT_LOAD && (segment->p_flags & (PF_W | PF_X)) != PF_W);
}

static bool measure(const struct image *head, const struct mapping *mapping, size_t *size,
                    uint64_t *bias)
{
    bool placed = false;
    uint64_t copied = 0;
    Elf64_Phdr segment;
    *size = head->size;
    for (size_t i = 0; image_segment(head, i, &segment); i++) {
        if (!is_copied(&segment))
            continue;
        if (segment.p_offset > MAX_COPY || segment.p_filesz > MAX_COPY - segment.p_offset)
            return false;
        copied += segment.p_filesz;
        if (segment.p_offset + segment.p_filesz > *size)
            *size = segment.p_offset + segment.p_filesz;
        if (!placed && holds_code_of(&segment, mapping)) {
            *bias = bias_of(&segment, mapping);
            placed = true;
        }
    }
    return placed && copied <= MAX_COPY;
}

static bool copy_segments(const struct target_reader *target, const struct image *head,
                          uint64_t bias, uint8_t *bytes)
{
    Elf64_Phdr segment;
    for (size_t i = 0; image_segment(head, i, &segment); i++) {
        if (!is_copied(&segment))
            continue;
        uint8_t *place = bytes + segment.p_offset;
        if (read_memory(target, segment.p_vaddr + bias, place, segment.p_filesz) != MATCH_YES)
            return false;
        if (segment.p_type == PT_DYNAMIC)
            restore_dynamic(place, segment.p_filesz, bias);
    }
    Elf64_Ehdr header;
    memcpy(&header, head->bytes, sizeof header);
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(bytes, &header, sizeof header);
    return true;
}

bool loaded_image_copy(const struct target_reader *target, const struct mapping *mapping,
                       struct image *image)
{
    uint8_t page[HEADERS_SIZE];
    struct image head = {.bytes = page, .size = sizeof page};
    size_t size;
    uint64_t bias = 0;
    if (read_memory(target, mapping->header, page, sizeof page) != MATCH_YES ||
        memcmp(page, ELFMAG, SELFMAG) != 0 || !measure(&head, mapping, &size, &bias))
        return false;
    bool whole = mapping->kind == MAPPING_VDSO; /* which is mapped with its sections */
    if (whole && (size = mapping->end - mapping->start) > MAX_COPY)
        return false;
    uint8_t *bytes = xcalloc(1, size);
    if (whole ? read_memory(target, mapping->start, bytes, size) != MATCH_YES
              : !copy_segments(target, &head, bias, bytes)) {
        free(bytes);
        return false;
    }
    image->bytes = bytes;
    image->size = size;
    image->from_memory = !whole;
    return true;
}
