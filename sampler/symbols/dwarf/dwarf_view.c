#include "sampler/symbols/dwarf/dwarf_view.h"

#include "base/memory.h"
#include "sampler/symbols/elf/inflate.h"

#include <stdio.h>
#include <string.h>

static const char *const wanted[] = {"info", "abbrev",      "aranges", "line",   "line_str",
                                     "str",  "str_offsets", "addr",    "ranges", "rnglists"};
enum {
    WANTED = ARRAY_LENGTH(wanted),
    NAME_SIZE = 24
};

struct dwarf_view {
    struct skeleton {
        Elf64_Ehdr header;
        Elf64_Shdr sections[2 + WANTED]; /* the null section, the names, then those wanted */
        char names[1 + WANTED][NAME_SIZE];
    } skeleton;
    uint8_t *inflated[WANTED];
    Elf *elf;
    Dwarf *dwarf;
};

static bool find_section(Elf *elf, const char *suffix, struct section *section, bool *old_style)
{
    AUTO_FREE char *name = xasprintf(".debug_%s", suffix);
    AUTO_FREE char *old_name = xasprintf(".zdebug_%s", suffix);
    *old_style = !section_named(elf, name, section);
    return !*old_style || section_named(elf, old_name, section);
}

bool dwarf_view_possible(Elf *elf)
{
    struct section section;
    bool old_style;
    return find_section(elf, "info", &section, &old_style);
}

/* Leaves `contents` empty if there is no such section; fails if there is one that is unreadable. */
static bool load_section(struct dwarf_view *view, Elf *elf, size_t index, struct span *contents)
{
    struct section section;
    bool old_style;
    if (!find_section(elf, wanted[index], &section, &old_style))
        return true;
    *contents = section.contents;
    if (!old_style && !(section.header.sh_flags & SHF_COMPRESSED))
        return true;
    contents->bytes = view->inflated[index] =
        inflate_section(section.contents, old_style, &contents->size);
    return contents->bytes;
}

static void lay_out(struct skeleton *skeleton, const GElf_Ehdr *original)
{
    skeleton->header = (Elf64_Ehdr){
        .e_type = ET_DYN,
        .e_machine = original->e_machine,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shoff = offsetof(struct skeleton, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = ARRAY_LENGTH(skeleton->sections),
        .e_shstrndx = 1,
    };
    memcpy(skeleton->header.e_ident, original->e_ident, EI_NIDENT);
    skeleton->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                         .sh_offset = offsetof(struct skeleton, names),
                                         .sh_size = sizeof skeleton->names};
    for (size_t i = 0; i < WANTED; i++) {
        snprintf(skeleton->names[1 + i], NAME_SIZE, ".debug_%s", wanted[i]);
        skeleton->sections[2 + i] =
            (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_name = (1 + i) * NAME_SIZE};
    }
}

static bool fill(struct dwarf_view *view, Elf *elf)
{
    GElf_Ehdr original;
    if (!gelf_getehdr(elf, &original))
        return false;
    lay_out(&view->skeleton, &original);
    view->elf = elf_memory((char *)&view->skeleton, sizeof view->skeleton);
    for (size_t i = 0; i < WANTED; i++) {
        struct span contents = {0};
        /* Older libdw reads a section through elf_getdata, and newer through elf_rawdata. */
        Elf_Scn *section = elf_getscn(view->elf, 2 + i);
        Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);
        if (!raw || !data || !load_section(view, elf, i, &contents))
            return false;
        /* libdw refuses a file of strings alone, which is all that dwz may have found to share. */
        if (!contents.size && !strcmp(wanted[i], "line"))
            contents = (struct span){(const uint8_t *)"", 1};
        raw->d_buf = data->d_buf = (void *)contents.bytes;
        raw->d_size = data->d_size = contents.size;
    }
    view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    return view->dwarf;
}

struct dwarf_view *dwarf_view_create(Elf *elf)
{
    struct dwarf_view *view = NEW(struct dwarf_view);
    if (fill(view, elf))
        return view;
    dwarf_view_destroy(view);
    return NULL;
}

void dwarf_view_destroy(struct dwarf_view *view)
{
    if (!view)
        return;
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    for (size_t i = 0; i < WANTED; i++)
        free(view->inflated[i]);
    free(view);
}

Dwarf *dwarf_view_dwarf(const struct dwarf_view *view)
{
    return view->dwarf;
}
