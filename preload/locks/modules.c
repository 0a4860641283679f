#include "preload/locks/modules.h"

#include "preload/locks/process.h"

#include <elf.h>

#define MOST_MODULES 2048
#define FIRST_PAGE 4096
/* A JIT calls from ever new addresses, which are in no module. */
#define MOST_FRUITLESS_SCANS 256

uint32_t modules_unloading;
static struct own_module modules[MOST_MODULES];
static uint32_t module_count, fruitless_scans;

static void find_build_id(const Elf64_Phdr *segment, uintptr_t bias, struct table_module *module)
{
    size_t mask = segment->p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) + sizeof ELF_NOTE_GNU <= segment->p_filesz;) {
        const Elf64_Nhdr *note = (const void *)(bias + segment->p_vaddr + at);
        size_t content = (at + sizeof *note + note->n_namesz + mask) & ~mask;
        at = (content + note->n_descsz + mask) & ~mask;
        if (at > segment->p_filesz || note->n_type != NT_GNU_BUILD_ID ||
            note->n_descsz > sizeof module->build_id ||
            memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0)
            continue;
        module->build_id_address = segment->p_vaddr + content;
        module->build_id_size = note->n_descsz;
        memcpy(module->build_id, (const void *)(bias + module->build_id_address), note->n_descsz);
    }
}

/* An inode is given out again once its file is gone, so the key has more than that. */
static uint32_t share(const struct own_mapping *mapping, struct table_module *draft)
{
    struct lock_table *table = this_process.table;
    static const char deleted[] = " (deleted)";
    size_t length = strlen(mapping->path);
    if (length >= sizeof deleted && !strcmp(mapping->path + length - strlen(deleted), deleted))
        length -= strlen(deleted);
    if (length < sizeof draft->path)
        memcpy(draft->path, mapping->path, length);
    draft->device = mapping->device;
    draft->inode = mapping->inode;
    uint64_t digest = digest_bytes(mapping->device, draft->build_id, sizeof draft->build_id);
    draft->key = KEY(mapping->inode, digest_bytes(digest, draft->path, sizeof draft->path));
    uint32_t id = set_find(SET(table->modules), draft->key);
    if (id || !(id = set_take(SET(table->modules), draft->key)))
        return id;
    *SET_ITEM(table->modules, id) = *draft;
    return set_publish(SET(table->modules), id, 0);
}

/* Fails unless the segment that `mapping` should be lies where the first page says. */
static bool read_headers(const struct own_mapping *mapping, struct own_module *module,
                         struct table_module *draft)
{
    const Elf64_Ehdr *header = (const void *)mapping->header;
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phoff > FIRST_PAGE ||
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > FIRST_PAGE)
        return false;
    const Elf64_Phdr *first = (const void *)(mapping->header + header->e_phoff);
    const Elf64_Phdr *last = first + header->e_phnum;
    bool placed = false;
    for (const Elf64_Phdr *segment = first; segment < last; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (!module->end)
            module->bias = mapping->header - (segment->p_vaddr - segment->p_offset);
        module->end = module->bias + segment->p_vaddr + segment->p_memsz;
        if (!placed && segment->p_flags & PF_X &&
            module->bias + segment->p_vaddr - segment->p_offset ==
                mapping->start - mapping->offset) {
            draft->code_address = segment->p_vaddr;
            draft->code_offset = segment->p_offset;
            placed = true;
        }
    }
    for (const Elf64_Phdr *segment = first; placed && segment < last; segment++) {
        if (segment->p_type == PT_GNU_EH_FRAME)
            module->frame_index = (const uint8_t *)(module->bias + segment->p_vaddr);
        else if (segment->p_type == PT_NOTE && segment->p_offset + segment->p_filesz <= FIRST_PAGE)
            find_build_id(segment, module->bias, draft);
    }
    return placed;
}

static const struct own_module *add(const struct own_mapping *mapping, bool initial)
{
    struct own_module module = {mapping->header, .inode = mapping->inode, .initial = initial};
    struct table_module draft = {0};
    if (!mapping->executable || mapping->shared || LOAD(module_count) >= MOST_MODULES ||
        !read_headers(mapping, &module, &draft))
        return NULL;
    module.id = share(mapping, &draft);
    uint32_t index = ADD(module_count, 1) - 1;
    if (index >= MOST_MODULES)
        return NULL;
    uintptr_t end = module.end;
    module.end = 0;
    modules[index] = module;
    STORE(modules[index].end, end);
    return &modules[index];
}

static bool add_initial(const struct own_mapping *mapping, void *context __attribute__((unused)))
{
    if (mapping->executable && !modules_find(mapping->start))
        add(mapping, true);
    return false;
}

void modules_init(void)
{
    maps_scan(add_initial, NULL);
}

static uint32_t known_count(void)
{
    uint32_t count = LOAD(module_count);
    return count < MOST_MODULES ? count : MOST_MODULES;
}

const struct own_module *modules_find(uintptr_t address)
{
    for (uint32_t i = known_count(); i-- > 0;)
        if (address < LOAD(modules[i].end) && address >= modules[i].start)
            return &modules[i];
    return NULL;
}

struct search {
    uintptr_t address;
    const struct own_module *module;
    uint32_t id;
    uint64_t offset;
};

static bool add_sought(const struct own_mapping *mapping, void *context)
{
    struct search *search = context;
    if (search->address >= mapping->start && search->address < mapping->end)
        search->module = add(mapping, false);
    return search->address < mapping->end;
}

const struct own_module *modules_find_code(uintptr_t address)
{
    struct search search = {address, .module = modules_find(address)};
    if (search.module || LOAD(fruitless_scans) >= MOST_FRUITLESS_SCANS)
        return search.module;
    maps_scan(add_sought, &search);
    if (!search.module)
        ADD(fruitless_scans, 1);
    return search.module;
}

struct survey {
    uint32_t count;
    uint64_t present[MOST_MODULES / 64];
};

static bool mark_present(const struct own_mapping *mapping, void *context)
{
    struct survey *survey = context;
    for (uint32_t i = 0; mapping->executable && i < survey->count; i++)
        if (modules[i].start == mapping->header && modules[i].inode == mapping->inode)
            survey->present[i / 64] |= UINT64_C(1) << i % 64;
    return false;
}

void modules_check(void (*forget)(uintptr_t start, uintptr_t end))
{
    struct survey survey = {.count = known_count()};
    bool scanned = maps_scan(mark_present, &survey);
    for (uint32_t i = 0; i < survey.count; i++) {
        uintptr_t end = LOAD(modules[i].end);
        bool present = scanned ? survey.present[i / 64] >> i % 64 & 1 : modules[i].initial;
        if (end && !present) {
            STORE(modules[i].end, 0);
            forget(modules[i].start, end);
        }
    }
}

static bool share_sought(const struct own_mapping *mapping, void *context)
{
    struct search *search = context;
    if (mapping->shared && search->address >= mapping->start && search->address < mapping->end) {
        search->id = share(mapping, &(struct table_module){0});
        search->offset = search->address - mapping->start + mapping->offset;
    }
    return search->address < mapping->end;
}

uint32_t modules_find_shared(uintptr_t address, uint64_t *offset)
{
    struct search search = {.address = address};
    maps_scan(share_sought, &search);
    *offset = search.offset;
    return search.id;
}
