#include "sampler/unwind/moved_code.h"

#include "sampler/unwind/image.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_SEGMENTS = 64,
    MAX_DISTANCE = 12, /* mappings from an ELF header up to its code */
};

struct search {
    const struct target_reader *target;
    struct maps all;
    bool has_read_all;
    char program[PATH_MAX];
};

/* An ELF file's headers, as they lie in the target's memory. */
struct headers {
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr segments[MAX_SEGMENTS];
    } bytes;
    struct image image; /* of those */
    uint64_t address, bias;
    uint64_t table_offset, table_size; /* of the program headers, in the file */
};

static bool read_headers(const struct search *search, uint64_t address, struct headers *headers)
{
    Elf64_Ehdr *file = &headers->bytes.file;
    if (!target_read_exactly(search->target, address, file, sizeof *file) ||
        memcmp(file, ELFMAG, SELFMAG) != 0 || file->e_phnum > MAX_SEGMENTS)
        return false;
    /* BOLT puts the program headers in a segment of its own, far from the first page. */
    headers->address = address;
    headers->table_offset = file->e_phoff;
    headers->table_size = file->e_phnum * sizeof(Elf64_Phdr);
    if (!target_read_exactly(search->target, address + file->e_phoff, headers->bytes.segments,
                             headers->table_size))
        return false;
    file->e_phoff = sizeof *file;
    headers->image = (struct image){.bytes = (uint8_t *)&headers->bytes,
                                    .size = sizeof *file + headers->table_size};
    Elf64_Phdr segment;
    for (size_t i = 0; image_segment(&headers->image, i, &segment); i++) {
        if (segment.p_type == PT_LOAD) {
            headers->bias = address - (segment.p_vaddr - segment.p_offset);
            return true;
        }
    }
    return false;
}

/* The nearest at or below the mapping, which may have been moved too. */
static bool find_headers(const struct search *search, const struct mapping *mapping,
                         struct headers *headers)
{
    const struct mapping *candidate = maps_find(&search->all, mapping->start);
    for (int left = MAX_DISTANCE; candidate && left; left--) {
        bool is_data = (candidate->writable || (candidate->shared && !candidate->deleted)) &&
                       candidate->start != mapping->start;
        if (!candidate->offset && !is_data && read_headers(search, candidate->start, headers))
            return true;
        candidate = candidate == search->all.mappings.items ? NULL : candidate - 1;
    }
    return false;
}

/* The part of `mapping` in which the loader would have put the segment. Empty if there is none. */
static struct mapping part_in(const struct mapping *mapping, const struct headers *headers,
                              const Elf64_Phdr *segment)
{
    uint64_t page = arch_page_size(), address = headers->bias + segment->p_vaddr;
    uint64_t start = address & -page, end = (address + segment->p_filesz + page - 1) & -page;
    struct mapping part = *mapping;
    part.start = start > mapping->start ? start : mapping->start;
    part.end = end < mapping->end ? end : mapping->end;
    part.offset = segment->p_offset + (part.start - address);
    if (segment->p_type != PT_LOAD || part.start >= part.end)
        part.end = part.start;
    return part;
}

static bool is_part_of(const struct mapping *mapping, const struct headers *headers)
{
    Elf64_Phdr segment;
    for (size_t i = 0; image_segment(&headers->image, i, &segment); i++) {
        struct mapping part = part_in(mapping, headers, &segment);
        if (part.start < part.end && part.offset == mapping->offset + (part.start - mapping->start))
            return true;
    }
    return false;
}

/* Where every segment has been moved, only the kernel's link still leads to a program. */
static bool find_program(struct search *search, const struct headers *headers, struct mapping *file)
{
    AUTO_CLOSE int fd = target_open_mapped(search->target, &(struct mapping){.path = ""});
    Elf64_Phdr segments[MAX_SEGMENTS];
    size_t size = headers->table_size;
    char link[32];
    struct stat status;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    memset(search->program, 0, sizeof search->program);
    if (fd < 0 || pread(fd, segments, size, (off_t)headers->table_offset) != (ssize_t)size ||
        memcmp(segments, headers->bytes.segments, size) != 0 || fstat(fd, &status) ||
        readlink(link, search->program, sizeof search->program - 1) <= 0)
        return false;
    *file = (struct mapping){.kind = MAPPING_FILE,
                             .device = status.st_dev,
                             .inode = status.st_ino,
                             .path = search->program};
    return true;
}

/* By a segment that has stayed. Data come last, and are the least often moved. */
static bool find_file(struct search *search, const struct headers *headers, struct mapping *file)
{
    *file = (struct mapping){0};
    VECTOR_FOR_EACH (mapping, &search->all.mappings)
        if (mapping->kind == MAPPING_FILE && mapping->start >= headers->address &&
            (!file->path || file->deleted || !mapping->deleted) && is_part_of(mapping, headers))
            *file = *mapping;
    struct mapping program;
    if ((!file->path || (file->deleted && !file->offset)) &&
        find_program(search, headers, &program))
        *file = program;
    return file->path;
}

static void add_rest(struct maps *restored, const struct mapping *mapping, uint64_t start,
                     uint64_t end)
{
    struct mapping rest = *mapping;
    rest.offset += start - rest.start;
    rest.start = start;
    rest.end = end;
    if (start < end)
        VECTOR_PUSH(&restored->mappings, rest);
}

/* Returns how far the mapping has been added. */
static uint64_t add_moved_parts(struct search *search, const struct mapping *mapping,
                                struct maps *restored)
{
    struct headers headers;
    struct mapping file = {0};
    uint64_t done = mapping->start;
    if (!search->has_read_all)
        target_read_maps(search->target, MAPS_ALL, &search->all);
    search->has_read_all = true;
    if (!find_headers(search, mapping, &headers))
        return done;
    Elf64_Phdr segment;
    for (size_t i = 0; image_segment(&headers.image, i, &segment); i++) {
        struct mapping part = part_in(mapping, &headers, &segment);
        if (!(segment.p_flags & PF_X) || part.start == part.end || part.start < done)
            continue;
        if ((!file.path && !find_file(search, &headers, &file)) ||
            (file.device == mapping->device && file.inode == mapping->inode))
            break;
        add_rest(restored, mapping, done, part.start);
        file.start = part.start;
        file.end = done = part.end;
        file.offset = part.offset;
        file.header = headers.address;
        file.writable = mapping->writable;
        VECTOR_PUSH(&restored->mappings, file);
    }
    return done;
}

static bool may_be_moved(const struct mapping *mapping, const struct maps *earlier)
{
    const struct mapping *old = maps_find(earlier, mapping->start);
    bool nameless = mapping->kind == MAPPING_ANONYMOUS ? strcmp(mapping->path, "[vsyscall]") != 0
                                                       : mapping->deleted;
    return nameless && !(old && old->start == mapping->start && old->end == mapping->end &&
                         old->kind == mapping->kind && old->inode == mapping->inode);
}

void moved_code_restore(const struct target_reader *target, const struct maps *earlier,
                        struct maps *code)
{
    struct search search = {.target = target};
    struct maps restored = {.text = code->text};
    VECTOR_FOR_EACH (mapping, &code->mappings) {
        uint64_t done = may_be_moved(mapping, earlier)
                            ? add_moved_parts(&search, mapping, &restored)
                            : mapping->start;
        add_rest(&restored, mapping, done, mapping->end);
    }
    VECTOR_DEINIT(&code->mappings);
    *code = restored;
    if (search.has_read_all)
        maps_own_paths(code);
    maps_deinit(&search.all);
}
