#include "sampler/core/core_file.h"

#include "sampler/core/notes.h"

#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_SEGMENTS (1 << 22)

static void cleanup_elf(Elf **elf)
{
    elf_end(*elf);
}

static uint64_t bytes_present(const struct core_file *core, const Elf64_Phdr *header)
{
    uint64_t left = header->p_offset < core->size ? core->size - header->p_offset : 0;
    return header->p_filesz < left ? header->p_filesz : left;
}

static void add_segment(struct core_file *core, const Elf64_Phdr *header)
{
    if (header->p_vaddr + header->p_memsz <= header->p_vaddr || header->p_filesz > header->p_memsz)
        return;
    VECTOR_PUSH(&core->segments,
                (struct core_segment){header->p_vaddr, header->p_vaddr + header->p_memsz,
                                      header->p_offset, header->p_filesz,
                                      bytes_present(core, header), header->p_flags});
}

/* Both kinds of item begin with their bounds. */
struct bounds {
    uint64_t start, end;
};

static struct bounds bounds_of(const void *item)
{
    struct bounds bounds;
    memcpy(&bounds, item, sizeof bounds);
    return bounds;
}

static int compare_starts(const void *left, const void *right)
{
    uint64_t a = bounds_of(left).start, b = bounds_of(right).start;
    return (a > b) - (a < b);
}

static void put_in_order(struct core_file *core)
{
    size_t kept = 0;
    VECTOR_SORT(&core->segments, compare_starts);
    VECTOR_FOR_EACH (segment, &core->segments)
        if (!kept || segment->start >= core->segments.items[kept - 1].end)
            core->segments.items[kept++] = *segment;
    core->segments.count = kept;

    kept = 0;
    VECTOR_SORT(&core->files, compare_starts);
    VECTOR_FOR_EACH (file, &core->files) {
        if (!kept || file->start >= core->files.items[kept - 1].end)
            core->files.items[kept++] = *file;
        else
            free(file->path);
    }
    core->files.count = kept;
}

/*
 * With 65,535 segments or more, their count is at the file's end, and lost if that is cut. The
 * kernel writes the notes right after the last header.
 */
static size_t count_headers(Elf *elf, const Elf64_Ehdr *header, int fd)
{
    size_t count = header->e_phnum, sections = 0;
    Elf64_Phdr first;
    if (count != PN_XNUM)
        return count;
    if (!elf_getshdrnum(elf, &sections) && sections && !elf_getphdrnum(elf, &count))
        return count;
    return pread(fd, &first, sizeof first, (off_t)header->e_phoff) == sizeof first
               ? (first.p_offset - header->e_phoff) / sizeof first
               : 0;
}

static void read_segments(struct core_file *core, Elf *elf, const Elf64_Ehdr *header)
{
    size_t count = count_headers(elf, header, core->fd);
    const Elf_Data *table = count <= MOST_SEGMENTS
                                ? elf_getdata_rawchunk(elf, (int64_t)header->e_phoff,
                                                       count * sizeof(Elf64_Phdr), ELF_T_PHDR)
                                : NULL;
    core->whole_size = header->e_phoff + count * sizeof(Elf64_Phdr);
    core->notes_whole = true;
    struct note_budget budget = NOTE_BUDGET;
    for (size_t i = 0; table && i < count; i++) {
        const Elf64_Phdr *segment = (const Elf64_Phdr *)table->d_buf + i;
        if (segment->p_filesz && segment->p_offset + segment->p_filesz > core->whole_size)
            core->whole_size = segment->p_offset + segment->p_filesz;
        if (segment->p_type == PT_LOAD)
            add_segment(core, segment);
        if (segment->p_type == PT_NOTE)
            core->notes_whole &=
                notes_read(core, elf, segment->p_offset, bytes_present(core, segment), &budget) &&
                bytes_present(core, segment) == segment->p_filesz;
    }
    if (core->whole_size < core->size)
        core->whole_size = core->size;
    put_in_order(core);
}

static struct error *explain_no_threads(const struct core_file *core, const char *label)
{
    if (core->size == core->whole_size)
        return error_create(ERROR_FORMAT,
                            "%s: this core file lists no threads, so it is damaged or is not of a "
                            "Linux process",
                            label);
    return error_create(ERROR_FORMAT,
                        "%s: this core file is truncated before its list of threads, which gcore "
                        "writes last; make or copy it again, with more room or a higher ulimit -c",
                        label);
}

struct error *core_file_init(struct core_file *core, int fd, const char *label)
{
    *core = (struct core_file){.fd = fd};
    struct stat status;
    elf_version(EV_CURRENT);
    __attribute__((cleanup(cleanup_elf))) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    if (fstat(fd, &status) || !gelf_getehdr(elf, &header))
        return error_create(ERROR_FORMAT, "%s: this core file's header is truncated or damaged",
                            label);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        !arch_find(header.e_machine))
        return error_create(ERROR_FORMAT,
                            "%s: this core file is not of a 64-bit x86-64 or aarch64 process; "
                            "give stackshot what gdb's `thread apply all bt` prints for it",
                            label);
    core->size = (uint64_t)status.st_size;
    core->machine = header.e_machine;
    core->by_debugger = header.e_shnum > 1;
    read_segments(core, elf, &header);
    if (!core->threads.count)
        return explain_no_threads(core, label);
    if (core->threads.count > LIMIT_THREADS)
        return error_create(ERROR_FORMAT,
                            "%s: this core file has more than the limit of %d threads", label,
                            LIMIT_THREADS);
    core->pid = core->pid > 0 ? core->pid : core->threads.items->tid;
    return NULL;
}

void core_file_deinit(struct core_file *core)
{
    cleanup_close(&core->fd);
    VECTOR_FOR_EACH (file, &core->files)
        free(file->path);
    VECTOR_DEINIT(&core->files);
    VECTOR_DEINIT(&core->segments);
    VECTOR_DEINIT(&core->threads);
}

static const void *first_ending_above(const void *items, size_t count, size_t size,
                                      uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (bounds_of((const char *)items + middle * size).end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? (const char *)items + low * size : NULL;
}

const struct core_segment *core_segment_from(const struct core_file *core, uint64_t address)
{
    return first_ending_above(core->segments.items, core->segments.count,
                              sizeof *core->segments.items, address);
}

const struct core_segment *core_segment_at(const struct core_file *core, uint64_t address)
{
    const struct core_segment *segment = core_segment_from(core, address);
    return segment && segment->start <= address ? segment : NULL;
}

const struct core_mapped_file *core_mapped_file_at(const struct core_file *core, uint64_t address)
{
    const struct core_mapped_file *file = first_ending_above(core->files.items, core->files.count,
                                                             sizeof *core->files.items, address);
    return file && file->start <= address ? file : NULL;
}

size_t core_file_read(const struct core_file *core, uint64_t address, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const struct core_segment *segment = core_segment_at(core, address + done);
        uint64_t skipped = segment ? address + done - segment->start : 0;
        if (!segment || skipped >= segment->present)
            break;
        uint64_t left = segment->present - skipped;
        ssize_t got = pread(core->fd, (char *)bytes + done, size - done < left ? size - done : left,
                            (off_t)(segment->offset + skipped));
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    return done;
}
