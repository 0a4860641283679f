#include "sampler/core/binaries.h"

#include "base/text.h"
#include "sampler/target/files.h"

#include <dirent.h>
#include <string.h>

#define DEEPEST_FOLDER 8
#define MOST_ENTRIES 200000 /* that are looked at in all folders together */

void binary_search_add(struct binary_search *search, const char *place)
{
    char *absolute = realpath(place, NULL);
    if (absolute)
        VECTOR_PUSH(&search->places, absolute);
}

void binary_search_deinit(struct binary_search *search)
{
    VECTOR_FOR_EACH (place, &search->places)
        free(*place);
    VECTOR_FOR_EACH (candidate, &search->candidates)
        free(*candidate);
    VECTOR_DEINIT(&search->places);
    VECTOR_DEINIT(&search->candidates);
    table_deinit(&search->by_build_id);
    debug_search_deinit(&search->remote);
}

void found_binary_deinit(struct found_binary *found)
{
    elf_file_close(&found->file);
    free(found->path);
    found->path = NULL;
}

char *binary_build_id(const struct image *image)
{
    struct code id = image_note(image, ELF_NOTE_GNU, NT_GNU_BUILD_ID);
    return span_hex((struct span){id.bytes, id.size});
}

static bool map_file(const char *path, struct elf_file *file, struct image *image)
{
    bool mapped = elf_file_map(file_open((struct file_access){.root_fd = -1}, path), file);
    *image = (struct image){.bytes = file->bytes, .size = file->size};
    return mapped;
}

/* A separate debug file has the build id of its binary, but none of its code. */
static bool has_code(const struct image *image)
{
    Elf64_Shdr text;
    Elf64_Phdr segment;
    bool found = false;
    for (size_t i = 0; image_segment(image, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            found = image_file_part(image, segment.p_offset, segment.p_filesz).size &&
                    (segment.p_filesz == segment.p_memsz || image_section(image, ".text", &text));
    return found;
}

static bool is_same_build(const struct image *head, const struct image *candidate)
{
    AUTO_FREE char *wanted = binary_build_id(head);
    AUTO_FREE char *found = binary_build_id(candidate);
    if (wanted)
        return !text_compare(wanted, found);
    return !memcmp(head->bytes, candidate->bytes,
                   head->size < candidate->size ? head->size : candidate->size);
}

static PRINTF_LIKE(4, 5) void try_path(const struct wanted_binary *wanted,
                                       struct found_binary *found, bool named, const char *format,
                                       ...)
{
    if (found->file.bytes)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);
    struct image image;
    if (!map_file(path, &found->file, &image))
        return;
    bool usable = has_code(&image);
    bool same = usable && (wanted->head.bytes ? is_same_build(&wanted->head, &image)
                                              : wanted->fits(&image, named, wanted->context));
    if (same || (usable && !found->path)) {
        free(found->path);
        found->path = xstrdup(path);
    }
    if (!same)
        elf_file_close(&found->file);
}

static void index_file(struct binary_search *search, const char *path)
{
    struct elf_file file;
    struct image image;
    AUTO_FREE char *id =
        map_file(path, &file, &image) && has_code(&image) ? binary_build_id(&image) : NULL;
    elf_file_close(&file);
    if (!id || table_find(&search->by_build_id, id, strlen(id)))
        return;
    *(size_t *)table_get(&search->by_build_id, id, strlen(id), sizeof(size_t), NULL) =
        search->candidates.count;
    VECTOR_PUSH(&search->candidates, xstrdup(path));
}

/* Follows no link to a folder. */
static void index_place(struct binary_search *search, const char *path, unsigned depth,
                        size_t *entries)
{
    DIR *folder = opendir(path);
    if (!folder) {
        index_file(search, path);
        return;
    }
    for (const struct dirent *entry; *entries < MOST_ENTRIES && (entry = readdir(folder));) {
        AUTO_FREE char *inner = xasprintf("%s/%s", path, entry->d_name);
        ++*entries;
        if (entry->d_type == DT_REG || entry->d_type == DT_LNK)
            index_file(search, inner);
        else if (entry->d_name[0] != '.' && depth < DEEPEST_FOLDER)
            index_place(search, inner, depth + 1, entries);
    }
    closedir(folder);
}

/* For a file that has been renamed, or lies anywhere below a folder. */
static void try_index(struct binary_search *search, const struct wanted_binary *wanted,
                      const char *id, struct found_binary *found)
{
    size_t entries = 0;
    for (size_t i = 0; !search->indexed && i < search->places.count; i++)
        index_place(search, search->places.items[i], 0, &entries);
    search->indexed = true;
    const size_t *index = table_find(&search->by_build_id, id, strlen(id));
    if (index)
        try_path(wanted, found, false, "%s", search->candidates.items[*index]);
}

struct found_binary binary_search_find(struct binary_search *search,
                                       const struct wanted_binary *wanted)
{
    struct found_binary found = {0};
    const char *name = text_base_name(wanted->path);
    AUTO_FREE char *id = binary_build_id(&wanted->head);
    /* What the user gives comes first, since it may be the same build unstripped. */
    VECTOR_FOR_EACH (place, &search->places) {
        if (!strcmp(text_base_name(*place), name))
            try_path(wanted, &found, true, "%s", *place);
        try_path(wanted, &found, false, "%s%s", *place, wanted->path);
        try_path(wanted, &found, false, "%s/%s", *place, name);
        if (id)
            try_path(wanted, &found, false, "%s/.build-id/%.2s/%s", *place, id, id + 2);
    }
    try_path(wanted, &found, false, "%s", wanted->path);
    try_path(wanted, &found, false, "%s/%s", wanted->folder, name);
    if (id)
        try_path(wanted, &found, false, "/usr/lib/.build-id/%.2s/%s", id, id + 2);
    if (id && !found.file.bytes)
        try_index(search, wanted, id, &found);
    struct code note = image_note(&wanted->head, ELF_NOTE_GNU, NT_GNU_BUILD_ID);
    AUTO_FREE char *fetched = found.file.bytes
                                  ? NULL
                                  : debug_search_fetch(&search->remote, FETCHED_BINARY,
                                                       (struct span){note.bytes, note.size});
    if (fetched)
        try_path(wanted, &found, false, "%s", fetched);
    return found;
}
