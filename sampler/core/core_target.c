#include "sampler/core/core_target.h"

#include "base/digest.h"
#include "base/text.h"
#include "sampler/core/registers.h"
#include "sampler/proc/files.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define HEAD_SIZE 4096
#define DELETED " (deleted)"
#define MOST_BINARIES 16384 /* that are looked for */

static struct core_module *module_of(const struct core_target *core,
                                     const struct core_mapped_file *file)
{
    return file ? table_find(&core->modules, file->path, strlen(file->path)) : NULL;
}

const struct core_module *core_target_module_at(const struct core_target *core, uint64_t address)
{
    return module_of(core, core_mapped_file_at(&core->file, address));
}

const struct core_module *core_target_module_named(const struct core_target *core, const char *path)
{
    AUTO_FREE char *deleted = xasprintf("%s" DELETED, path);
    const struct core_module *module = table_find(&core->modules, deleted, strlen(deleted));
    return module ? module : table_find(&core->modules, path, strlen(path));
}

static struct image image_of(const struct core_module *module)
{
    const struct elf_file *file = &module->binary.file;
    return file->bytes ? (struct image){.bytes = file->bytes, .size = file->size} : module->head;
}

/* Kernel and gdb both write the first page of every mapping that begins an ELF file. */
static void add_module(struct core_target *core, const struct core_mapped_file *file)
{
    bool added;
    struct core_module *module =
        table_get(&core->modules, file->path, strlen(file->path), sizeof *module, &added);
    if (added)
        module->path =
            xstrndup(file->path, strlen(file->path) -
                                     (text_ends_with(file->path, DELETED) ? strlen(DELETED) : 0));
    module->start = added ? file->start : module->start;
    const struct core_segment *segment = core_segment_at(&core->file, file->start);
    module->has_code |= segment && (segment->flags & PF_X);
    uint8_t page[HEAD_SIZE];
    if (file->offset || module->head.bytes || table_count(&core->modules) > MOST_BINARIES ||
        core_file_read(&core->file, file->start, page, sizeof page) != sizeof page)
        return;
    module->is_data = memcmp(page, ELFMAG, SELFMAG) != 0;
    if (!module->is_data)
        module->head = (struct image){.bytes = xmemdup(page, sizeof page), .size = sizeof page};
}

/* gdb writes no segment, and so no flags, for what it leaves out. Returns where the code starts. */
static bool find_code(const struct core_target *core, const struct core_mapped_file *file,
                      uint64_t *skipped)
{
    const struct core_module *module = module_of(core, file);
    const struct core_segment *written = core_segment_at(&core->file, file->start);
    struct image image = image_of(module);
    Elf64_Phdr segment;
    *skipped = 0;
    if (written && !(written->flags & PF_X))
        return false;
    for (size_t i = 0; image_segment(&image, i, &segment); i++) {
        uint64_t first = segment.p_offset & -(uint64_t)arch_page_size();
        uint64_t end = file->offset + (file->end - file->start);
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) || end <= segment.p_offset ||
            file->offset >= segment.p_offset + segment.p_filesz)
            continue;
        /* The core's pages may be larger than ours. */
        *skipped = first > file->offset ? first - file->offset : 0;
        return true;
    }
    return written || (!image.bytes && !module->is_data);
}

struct module_in_core {
    const struct core_target *core;
    const struct core_module *module;
};

static bool maps_alike(const struct module_in_core *wanted, const struct image *candidate)
{
    const struct core_file *core = &wanted->core->file;
    uint64_t low = UINT64_MAX, high = 0, first = UINT64_MAX, last = 0;
    VECTOR_FOR_EACH (file, &core->files) {
        if (module_of(wanted->core, file) == wanted->module) {
            low = file->start < low ? file->start : low;
            high = file->end;
        }
    }
    Elf64_Phdr segment;
    for (size_t i = 0; image_segment(candidate, i, &segment); i++) {
        if (segment.p_type == PT_LOAD) {
            first = segment.p_vaddr < first ? segment.p_vaddr : first;
            last = segment.p_vaddr + segment.p_filesz;
        }
    }
    for (uint64_t page = 4 << 10; page <= 64 << 10; page *= 4)
        if (high - low == ((last + page - 1) & -page) - (first & -page))
            return true;
    return false;
}

/*
 * The core lacks the build id, since it is truncated or was filtered. A file of the same size in
 * memory is taken if the user names it, or if it has a system call instruction at each place where
 * a thread is in a call.
 */
static bool fits(const struct image *candidate, bool named, const void *context)
{
    const struct module_in_core *wanted = context;
    const struct core_file *core = &wanted->core->file;
    bool confirmed = named;
    VECTOR_FOR_EACH (thread, &core->threads) {
        uint64_t pc = core_registers_pc(thread);
        const struct core_mapped_file *file = core_mapped_file_at(core, pc);
        if (module_of(wanted->core, file) != wanted->module)
            continue;
        struct code_at_pc code = {0};
        struct code found = image_file_part(
            candidate, file->offset + pc - file->start - sizeof code.before, sizeof code);
        if (found.size)
            memcpy(&code, found.bytes, sizeof code);
        struct system_call call;
        bool at_call = arch.decode_stop(&thread->registers, code, &(struct registers){0}, &call) !=
                       POSITION_ELSEWHERE;
        if (call.number >= 0 && !at_call)
            return false;
        confirmed |= at_call;
    }
    return confirmed && maps_alike(wanted, candidate);
}

static void find_binaries(struct core_target *core, struct binary_search *search,
                          const char *folder)
{
    VECTOR_FOR_EACH (file, &core->file.files)
        add_module(core, file);
    uint64_t skipped;
    VECTOR_FOR_EACH (file, &core->file.files)
        module_of(core, file)->has_code |= find_code(core, file, &skipped);
    size_t sought = 0;
    TABLE_FOR_EACH (struct core_module, module, &core->modules)
        if (module->has_code && !module->is_data && sought++ < MOST_BINARIES)
            module->binary = binary_search_find(
                search, &(struct wanted_binary){module->path, folder, module->head, fits,
                                                &(struct module_in_core){core, module}});
}

static void write_path(FILE *out, const char *path)
{
    for (; *path; path++)
        if (*path == '\n')
            fputs("\\012", out);
        else
            fputc(*path, out);
    fputc('\n', out);
}

/* A core does not say which mappings are shared. Those of data files nearly always are. */
static void write_file_mapping(const struct core_target *core, const struct core_mapped_file *file,
                               FILE *out)
{
    const struct core_module *module = module_of(core, file);
    const struct elf_file *found = &module->binary.file;
    const struct core_segment *segment = core_segment_at(&core->file, file->start);
    uint64_t skipped;
    bool code = find_code(core, file, &skipped);
    uint64_t inode = found->bytes ? found->inode
                                  : digest_bytes(DIGEST_START, file->path, strlen(file->path)) >> 1;
    fprintf(out, "%" PRIx64 "-%" PRIx64 " r%c%c%c %" PRIx64 " %x:%x %" PRIu64 " ",
            file->start + skipped, file->end, segment && (segment->flags & PF_W) ? 'w' : '-',
            code ? 'x' : '-', module->head.bytes || found->bytes ? 'p' : 's',
            file->offset + skipped, major(found->device), minor(found->device), inode);
    write_path(out, file->path);
}

static char *maps_text(const struct core_target *core)
{
    char *text = NULL;
    size_t size, next = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        memory_exhausted();
    const struct core_file *file = &core->file;
    VECTOR_FOR_EACH (segment, &file->segments) {
        while (next < file->files.count && file->files.items[next].start <= segment->start)
            write_file_mapping(core, &file->files.items[next++], out);
        if (!core_mapped_file_at(file, segment->start))
            fprintf(out, "%" PRIx64 "-%" PRIx64 " r%c%cp 0 0:0 0 %s\n", segment->start,
                    segment->end, segment->flags & PF_W ? 'w' : '-',
                    segment->flags & PF_X ? 'x' : '-',
                    segment->start == file->auxv.vdso ? "[vdso]" : "");
    }
    while (next < file->files.count)
        write_file_mapping(core, &file->files.items[next++], out);
    if (fclose(out))
        memory_exhausted();
    return text;
}

/*
 * Locks and interpreters name threads by the ids of their own PID namespace. The kernel writes
 * those, but a debugger outside a container writes its own.
 */
static void list_threads(struct core_target *core)
{
    const struct core_file *file = &core->file;
    size_t same = 0;
    VECTOR_FOR_EACH (thread, &file->threads) {
        pid_t inner = file->by_debugger ? core_registers_own_tid(file, thread) : thread->tid;
        same += inner == thread->tid;
        if (inner)
            *(pid_t *)table_get(&core->inner_tids, &thread->tid, sizeof(pid_t), sizeof inner,
                                NULL) = inner;
    }
    bool namespaced = !same && table_count(&core->inner_tids) == file->threads.count;
    if (!namespaced)
        table_deinit(&core->inner_tids);
    core->tids_certain = file->notes_whole && (same || namespaced);
    VECTOR_FOR_EACH (thread, &file->threads) {
        struct target_reader target = target_core(core, thread->tid);
        pid_t inner = target_inner_tid(&target);
        *(pid_t *)table_get(&core->tids, &inner, sizeof inner, sizeof(pid_t), NULL) = thread->tid;
    }
}

void core_target_init(struct core_target *core, struct binary_search *search, const char *folder)
{
    char status[PROC_STATUS_SIZE];
    if (!proc_read(getpid(), 0, "status", status, sizeof status) ||
        !credentials_parse(status, &core->user))
        credentials_init_unknown(&core->user);
    find_binaries(core, search, folder);
    core->maps = maps_text(core);
    list_threads(core);
}

void core_target_deinit(struct core_target *core)
{
    TABLE_FOR_EACH (struct core_module, module, &core->modules) {
        free(module->path);
        free(module->head.bytes);
        found_binary_deinit(&module->binary);
    }
    table_deinit(&core->modules);
    table_deinit(&core->inner_tids);
    table_deinit(&core->tids);
    free(core->maps);
    core_file_deinit(&core->file);
}

/* What a truncated core has lost may have been written to, so that the file does not have it. */
static size_t read_binary(const struct core_target *core, uint64_t address, void *bytes,
                          size_t size)
{
    const struct core_segment *segment = core_segment_at(&core->file, address);
    const struct core_mapped_file *file = core_mapped_file_at(&core->file, address);
    if (!file || (segment && (segment->flags & PF_W) && address - segment->start < segment->dumped))
        return 0;
    const struct elf_file *binary = &module_of(core, file)->binary.file;
    struct code rest = code_from((struct code){binary->bytes, binary->size, 0},
                                 file->offset + address - file->start);
    size = size < rest.size ? size : rest.size;
    size = size < file->end - address ? size : file->end - address;
    if (size)
        memcpy(bytes, rest.bytes, size);
    return size;
}

static size_t read_memory(const struct target_reader *target, const struct memory_range *ranges,
                          size_t count, void *bytes)
{
    const struct core_target *core = target->context;
    uint8_t *to = bytes;
    for (const struct memory_range *range = ranges; range < ranges + count; range++) {
        for (size_t done = 0, got; done < range->size; done += got, to += got) {
            got = core_file_read(&core->file, range->address + done, to, range->size - done);
            got = got ? got : read_binary(core, range->address + done, to, range->size - done);
            if (!got) {
                errno = EFAULT;
                return (size_t)(to - (uint8_t *)bytes);
            }
        }
    }
    return (size_t)(to - (uint8_t *)bytes);
}

static bool read_maps(const struct target_reader *target, enum maps_filter filter,
                      struct maps *maps)
{
    maps_parse(xstrdup(((const struct core_target *)target->context)->maps), filter, maps);
    return true;
}

static bool read_threads(const struct target_reader *target, pid_t **tids, size_t *count)
{
    const struct core_target *core = target->context;
    pid_list list = {0};
    VECTOR_FOR_EACH (thread, &core->file.threads)
        VECTOR_PUSH(&list, thread->tid);
    *tids = list.items;
    *count = list.count;
    return true;
}

static pid_t inner_id(const struct core_target *core, pid_t tid)
{
    const pid_t *inner = table_find(&core->inner_tids, &tid, sizeof tid);
    return inner ? *inner : tid;
}

static pid_t inner_tid(const struct target_reader *target)
{
    return inner_id(target->context, target->tid);
}

/* Files are opened with our own rights: the user who gives a core is the one who reads on. */
static bool identify(const struct target_reader *target, struct target_identity *identity)
{
    const struct core_target *core = target->context;
    *identity = (struct target_identity){core->user, inner_id(core, target->pid), {0}};
    return true;
}

static int open_mapped(const struct target_reader *target, const struct mapping *mapping)
{
    const struct core_module *module = core_target_module_at(target->context, mapping->start);
    return module && module->binary.file.bytes
               ? file_open((struct file_access){.root_fd = -1}, module->binary.path)
               : -1;
}

/* An id below the process's own can be that of a thread of its parent, from before a fork. */
static struct thread_whereabouts find_thread(const struct target_reader *target, pid_t inner,
                                             bool anywhere)
{
    const struct core_target *core = target->context;
    const pid_t *tid = table_find(&core->tids, &inner, sizeof inner);
    if (tid)
        return (struct thread_whereabouts){*tid, target->pid, .alive = true};
    bool namespaced = table_count(&core->inner_tids);
    const pid_t *pid = anywhere && core->neighbours && !namespaced
                           ? table_find(core->neighbours, &inner, sizeof inner)
                           : NULL;
    if (pid)
        return (struct thread_whereabouts){inner, *pid, .alive = true};
    if (anywhere || !core->tids_certain || inner < inner_id(core, target->pid))
        return (struct thread_whereabouts){.unknown = true};
    return (struct thread_whereabouts){namespaced ? 0 : inner, target->pid, .alive = false};
}

struct target_reader target_core(const struct core_target *core, pid_t tid)
{
    static const struct target_operations operations = {
        .read = read_memory,
        .read_maps = read_maps,
        .read_threads = read_threads,
        .identify = identify,
        .inner_tid = inner_tid,
        .open_mapped = open_mapped,
        .find_thread = find_thread,
    };
    return (struct target_reader){&operations, core->file.pid, tid, core};
}
