#include "sampler/probes/descriptors/origins.h"

#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define HEADER_REACH 8192 /* into a writable mapping of the library */
/* A program may be caught before the loader has mapped the library. */
#define SEARCH_PAUSE_RATIO 500

_Static_assert(ORIGIN_REGISTERS == REGISTER_COUNT, "the library stores every register");

static uint64_t find_magic(const struct target_reader *target, uint64_t start)
{
    uint64_t words[HEADER_REACH / sizeof(uint64_t)];
    size_t count = target_read(target, start, words, sizeof words) / sizeof *words;
    for (size_t i = 0; i < count; i++)
        if (words[i] == ORIGIN_MAGIC)
            return start + i * sizeof *words;
    return 0;
}

static uint64_t find_header(const struct target_reader *target)
{
    struct maps maps;
    if (!target_read_maps(target, MAPS_ALL, &maps))
        return 0;
    uint64_t header = 0;
    VECTOR_FOR_EACH (mapping, &maps.mappings)
        if (!header && mapping->writable && strstr(mapping->path, "/" ORIGIN_LIBRARY))
            header = find_magic(target, mapping->start);
    maps_deinit(&maps);
    return header;
}

static bool read_header(struct origin_source *source, const struct query *query,
                        struct origin_header *header)
{
    int64_t now = clock_now();
    if (!source->header && now >= source->next_search_ns) {
        int64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
        source->header = find_header(&query->target);
        source->next_search_ns =
            now + (clock_read(CLOCK_THREAD_CPUTIME_ID) - before) * SEARCH_PAUSE_RATIO;
    }
    return source->header &&
           target_read(&query->target, source->header, header, sizeof *header) == sizeof *header &&
           header->magic == ORIGIN_MAGIC;
}

/* A raw system call can close a descriptor and make another without the library's knowing. */
static bool is_same_file(const struct query *query, int number, const struct origin_stamp *stamp)
{
    char path[64];
    struct statx status;
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", query->target.pid, query->target.tid,
             number);
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status) == 0 &&
           status.stx_ino == stamp->inode &&
           makedev(status.stx_dev_major, status.stx_dev_minor) == stamp->device;
}

static bool is_in_library(const struct location *location)
{
    return location->image && strcmp(text_base_name(location->image->path), ORIGIN_LIBRARY) == 0;
}

static void walk_entry(const struct origin_entry *entry, struct unwinder *unwinder,
                       struct space *space, struct origin *origin)
{
    struct registers registers = {.known = arch.preserved_registers | REGISTER_BIT(REGISTER_SP) |
                                           REGISTER_BIT(REGISTER_PC)};
    memcpy(registers.value, entry->registers, sizeof registers.value);
    struct stack_piece piece = {registers.value[REGISTER_SP], entry->stack_size, entry->stack};
    AUTO_FREE struct walk *walk = xmalloc(sizeof *walk);
    unwinder_walk(unwinder, space, &registers, &piece, 1, walk);
    uint32_t first = 0;
    while (first + 1 < walk->depth && is_in_library(&walk->frames[first + 1]))
        first++;
    if (first + 1 == walk->depth)
        return;
    origin->depth = walk->depth - first;
    origin->locations = xmemdup(walk->frames + first, origin->depth * sizeof *walk->frames);
    origin->end = walk->end;
}

static bool read_stamp(const struct target_reader *target, uint64_t address,
                       struct origin_stamp *stamp)
{
    return target_read(target, address, stamp, sizeof *stamp) == sizeof *stamp && stamp->open &&
           stamp->sequence % 2 == 0;
}

static bool set_gap(struct origin *origin, enum origin_gap gap)
{
    bool changed = origin->gap != gap;
    free(origin->locations);
    *origin = (struct origin){.gap = gap};
    return changed;
}

bool origin_update(struct origin *origin, struct origin_source *source, const struct query *query,
                   int number, struct unwinder *unwinder, struct space *space)
{
    struct origin_header header;
    if (!read_header(source, query, &header))
        return !source->header && set_gap(origin, ORIGIN_NOT_LOADED);
    if (number >= ORIGIN_ENTRIES)
        return set_gap(origin, ORIGIN_PAST_LIMIT);
    uint64_t address = header.entries + (uint64_t)number * sizeof(struct origin_entry);
    struct origin_stamp stamp, after;
    if (!header.entries || !read_stamp(&query->target, address, &stamp))
        return set_gap(origin, header.stood_down ? ORIGIN_SANDBOXED : ORIGIN_UNSEEN);
    if (origin->locations && stamp.sequence == origin->stamp.sequence)
        return false;

    set_gap(origin, ORIGIN_UNSEEN);
    AUTO_FREE struct origin_entry *entry = xmalloc(sizeof *entry);
    if (is_same_file(query, number, &stamp) &&
        target_read(&query->target, address, entry, sizeof *entry) == sizeof *entry &&
        read_stamp(&query->target, address, &after) && after.sequence == stamp.sequence &&
        entry->stack_size <= sizeof entry->stack)
        walk_entry(entry, unwinder, space, origin);
    if (origin->locations) {
        origin->gap = ORIGIN_NO_GAP;
        origin->stamp = stamp;
    }
    return true;
}
