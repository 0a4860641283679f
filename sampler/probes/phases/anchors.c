#include "sampler/probes/phases/anchors.h"

#include <elf.h>
#include <string.h>

#define MOST_SEGMENTS 32
#define MOST_NOTES 4096 /* bytes of one segment that are searched */
#define MOST_MODULES 8192
#define NOTE_TYPE 0x50484153

/* The whole note but for its contents. */
static const struct {
    Elf64_Nhdr header;
    char name[12];
} wanted = {{sizeof "stackshot", sizeof(int32_t), NOTE_TYPE}, "stackshot"};

static uint64_t search_notes(const struct target_reader *target, uint64_t address, uint64_t size)
{
    char notes[MOST_NOTES];
    size_t got = target_read(target, address, notes, size < sizeof notes ? size : sizeof notes);
    const char *note = memmem(notes, got, &wanted, sizeof wanted);
    int32_t distance;
    if (!note || (size_t)(note - notes) + sizeof wanted + sizeof distance > got)
        return 0;
    memcpy(&distance, note + sizeof wanted, sizeof distance);
    return address + (size_t)(note - notes) + sizeof wanted + (uint64_t)(int64_t)distance;
}

/* In memory rather than in the file, which most libraries never give cause to open. */
static bool search_module(const struct target_reader *target, const struct mapping *code,
                          uint64_t *anchor)
{
    uint64_t start = code->header;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (!target_read_exactly(target, start, &header, sizeof header))
        return false;
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return true;
    size_t count = header.e_phnum < MOST_SEGMENTS ? header.e_phnum : MOST_SEGMENTS;
    count = target_read(target, start + header.e_phoff, segments, count * sizeof *segments) /
            sizeof *segments;
    /* Not from `start`: with lld, several segments map the file's first page. */
    uint64_t bias = code->start - code->offset;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *load = &segments[i];
        if (load->p_type == PT_LOAD && (load->p_flags & PF_X) &&
            code->offset < load->p_offset + load->p_filesz) {
            bias -= load->p_vaddr - load->p_offset;
            break;
        }
    }
    for (size_t i = 0; i < count && !*anchor; i++)
        if (segments[i].p_type == PT_NOTE)
            *anchor = search_notes(target, bias + segments[i].p_vaddr, segments[i].p_filesz);
    return true;
}

static uint64_t anchor_of(struct anchor_search *search, const struct target_reader *target,
                          const struct mapping *mapping)
{
    uint64_t key[] = {mapping->header, mapping->device, mapping->inode}, anchor = 0;
    const uint64_t *known = table_find(&search->modules, key, sizeof key);
    if (known)
        return *known;
    if (search_module(target, mapping, &anchor))
        *(uint64_t *)table_get(&search->modules, key, sizeof key, sizeof anchor, NULL) = anchor;
    return anchor;
}

void anchor_search_deinit(struct anchor_search *search)
{
    table_deinit(&search->modules);
}

bool anchors_find(struct anchor_search *search, const struct target_reader *target,
                  const struct maps *maps, uint64_t generation)
{
    if (search->generation == generation)
        return false;
    if (table_count(&search->modules) > MOST_MODULES)
        table_deinit(&search->modules);
    search->generation = generation;
    struct phase_anchors found = {0};
    size_t count = 0;
    VECTOR_FOR_EACH (mapping, &maps->mappings) {
        bool loaded = mapping->kind == MAPPING_FILE && mapping->header;
        uint64_t anchor = loaded ? anchor_of(search, target, mapping) : 0;
        if (anchor && count < PHASE_ANCHORS && (!count || found.addresses[count - 1] != anchor))
            found.addresses[count++] = anchor;
    }
    bool changed = memcmp(&found, &search->found, sizeof found) != 0;
    search->found = found;
    return changed;
}
