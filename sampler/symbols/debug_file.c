#include "sampler/symbols/debug_file.h"

#include "base/text.h"
#include "sampler/symbols/elf/inflate.h"
#include "sampler/target/files.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#define STANDARD_DIRECTORY "/usr/lib/debug"
#define WARNING_LIMIT 20

void debug_search_warn(struct debug_search *search, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (search->warnings.count < WARNING_LIMIT)
        VECTOR_PUSH(&search->warnings, text_clean(text));
}

void debug_search_add_directory(struct debug_search *search, const char *directory)
{
    char *absolute = realpath(directory, NULL);
    if (absolute)
        VECTOR_PUSH(&search->directories, absolute);
    else
        debug_search_warn(search, "cannot look for debug files in %s: %m", directory);
}

/* Ends the use of debuginfod at its first failure: a dead server would cost a timeout for each
 * image. */
static void check_fetcher(struct debug_search *search, struct error *error)
{
    if (!error)
        return;
    debug_search_warn(search, "%s", error->message);
    error_destroy(error);
    fetcher_destroy(search->fetcher);
    search->fetcher = NULL;
}

void debug_search_use_debuginfod(struct debug_search *search, const atomic_bool *interrupted)
{
    check_fetcher(search, fetcher_create(interrupted, &search->fetcher));
}

char *debug_search_fetch(struct debug_search *search, enum fetched kind, struct span build_id)
{
    AUTO_FREE char *fetched = NULL;
    if (search->fetcher && build_id.size)
        check_fetcher(search, fetcher_fetch(search->fetcher, kind, build_id, &fetched));
    return fetched ? realpath(fetched, NULL) : NULL;
}

void debug_search_deinit(struct debug_search *search)
{
    VECTOR_FOR_EACH (directory, &search->directories)
        free(*directory);
    VECTOR_FOR_EACH (warning, &search->warnings)
        free(*warning);
    VECTOR_DEINIT(&search->directories);
    VECTOR_DEINIT(&search->warnings);
    fetcher_destroy(search->fetcher);
}

void debug_file_close(struct debug_file *file)
{
    elf_end(file->elf);
    elf_file_close(&file->mapped);
    free(file->unpacked);
    free(file->path);
    *file = (struct debug_file){0};
}

/* One search for one file. */
struct lookup {
    struct debug_search *search;
    const struct image *image;
    struct span build_id;
    bool has_crc;
    uint32_t crc;
    char *other_build; /* a file in the right place, of another build */
    char *forbidden;   /* a place that is closed to the target's user */
    struct debug_file *file;
};

static bool is_right_build(const struct lookup *lookup, const struct debug_file *file)
{
    struct span id = sections_build_id(file->elf);
    if (id.size && lookup->build_id.size)
        return id.size == lookup->build_id.size &&
               !memcmp(id.bytes, lookup->build_id.bytes, id.size);
    return lookup->has_crc && crc32_z(0, file->mapped.bytes, file->mapped.size) == lookup->crc;
}

static bool has_debug_information(Elf *elf)
{
    static const char *const names[] = {".symtab", ".debug_info", ".debug_str", ".zdebug_info"};
    struct section section;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (section_named(elf, names[i], &section))
            return true;
    return false;
}

static void try_file(struct lookup *lookup, struct file_access access, const char *path)
{
    struct debug_file *file = lookup->file;
    if (file->elf)
        return;
    int fd = file_open(access, path);
    if (fd < 0 && errno == EACCES && !lookup->forbidden && lookup->has_crc)
        lookup->forbidden = xstrdup(path);
    if (!elf_file_map(fd, &file->mapped))
        return;
    file->elf = sections_open(file->mapped.bytes, file->mapped.size);
    if (has_debug_information(file->elf)) {
        if (is_right_build(lookup, file)) {
            file->path = xstrdup(path);
            return;
        }
        if (!lookup->other_build && (lookup->build_id.size || lookup->has_crc))
            lookup->other_build = xstrdup(path);
    }
    debug_file_close(file);
}

enum place {
    GIVEN_DIRECTORY, /* by --debuginfo-dir */
    STANDARD_PLACE,  /* in the target's root, then in ours */
};

static PRINTF_LIKE(3, 4) void try_path(struct lookup *lookup, enum place place, const char *format,
                                       ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);
    const struct image *image = lookup->image;
    if (place == STANDARD_PLACE && image->root_fd >= 0)
        try_file(lookup, (struct file_access){.root_fd = image->root_fd, .user = &image->user},
                 path);
    /* Our user has offered what is in the directory, but not what the target can point at. */
    if (place == GIVEN_DIRECTORY && !strstr(path, "/../"))
        try_file(lookup, (struct file_access){.root_fd = -1, .trusted_links_only = true}, path);
    try_file(lookup, (struct file_access){.root_fd = -1, .user = &image->user}, path);
}

static void try_build_id(struct lookup *lookup, enum place place, const char *directory)
{
    AUTO_FREE char *id = span_hex(lookup->build_id);
    if (id)
        try_path(lookup, place, "%s/.build-id/%.2s/%s.debug", directory, id, id + 2);
}

/* Asks debuginfod as the last resort, and says what went wrong. */
static void finish(struct lookup *lookup)
{
    AUTO_FREE char *absolute =
        lookup->file->elf
            ? NULL
            : debug_search_fetch(lookup->search, FETCHED_DEBUG_FILE, lookup->build_id);
    if (absolute)
        try_file(lookup, (struct file_access){.root_fd = -1}, absolute);
    if (!lookup->file->elf && lookup->other_build)
        debug_search_warn(lookup->search,
                          "ignored %s, which is not of the build of %s that is running: give the "
                          "right file's folder with --debuginfo-dir",
                          lookup->other_build, lookup->image->path);
    else if (!lookup->file->elf && lookup->forbidden)
        debug_search_warn(lookup->search,
                          "did not look at %s, which the target's user may not read: give the "
                          "debug file's folder with --debuginfo-dir",
                          lookup->forbidden);
    free(lookup->other_build);
    free(lookup->forbidden);
}

/* The section holds a file name, padding to a multiple of 4 bytes, and the file's CRC. */
static const char *read_debug_link(Elf *elf, struct lookup *lookup)
{
    struct section link;
    const char *name =
        section_named(elf, ".gnu_debuglink", &link) ? span_string(link.contents, 0) : NULL;
    size_t crc_offset = name ? (strlen(name) + 4) & ~(size_t)3 : 0;
    if (!name || strchr(name, '/') || crc_offset + sizeof lookup->crc > link.contents.size)
        return NULL;
    memcpy(&lookup->crc, link.contents.bytes + crc_offset, sizeof lookup->crc);
    lookup->has_crc = true;
    return name;
}

void debug_file_find(struct debug_search *search, const struct image *image, Elf *elf,
                     struct debug_file *file)
{
    struct lookup lookup = {search, image, {image->build_id, image->build_id_size}, .file = file};
    const char *name = text_base_name(image->path);
    AUTO_FREE char *folder = xstrndup(image->path, name - image->path);
    AUTO_FREE char *usual_link = xasprintf("%s.debug", name);
    const char *link = read_debug_link(elf, &lookup);
    if (!link)
        link = usual_link;
    VECTOR_FOR_EACH (directory, &search->directories) {
        try_build_id(&lookup, GIVEN_DIRECTORY, *directory);
        try_path(&lookup, GIVEN_DIRECTORY, "%s/%s", *directory, link);
        try_path(&lookup, GIVEN_DIRECTORY, "%s/%s%s", *directory, folder, link);
        try_path(&lookup, GIVEN_DIRECTORY, "%s/%s", *directory, name); /* an unstripped copy */
    }
    try_build_id(&lookup, STANDARD_PLACE, STANDARD_DIRECTORY);
    if (folder[0] == '/') {
        if (strcmp(link, name) != 0)
            try_path(&lookup, STANDARD_PLACE, "%s%s", folder, link);
        try_path(&lookup, STANDARD_PLACE, "%s.debug/%s", folder, link);
        try_path(&lookup, STANDARD_PLACE, STANDARD_DIRECTORY "%s%s", folder, link);
    }
    finish(&lookup);
}

void debug_file_find_shared(struct debug_search *search, const struct image *image, Elf *elf,
                            const char *path, struct debug_file *file)
{
    struct section link; /* a path, then the build id */
    const char *name =
        section_named(elf, ".gnu_debugaltlink", &link) ? span_string(link.contents, 0) : NULL;
    if (!name)
        return;
    size_t skipped = strnlen(name, link.contents.size - 1) + 1;
    struct span id = {link.contents.bytes + skipped, link.contents.size - skipped};
    struct lookup lookup = {search, image, id, .file = file};
    VECTOR_FOR_EACH (directory, &search->directories) {
        try_build_id(&lookup, GIVEN_DIRECTORY, *directory);
        try_path(&lookup, GIVEN_DIRECTORY, "%s/%s", *directory, text_base_name(name));
        if (text_starts_with(name, STANDARD_DIRECTORY "/")) /* a debug package, unpacked there */
            try_path(&lookup, GIVEN_DIRECTORY, "%s%s", *directory,
                     name + strlen(STANDARD_DIRECTORY));
    }
    try_build_id(&lookup, STANDARD_PLACE, STANDARD_DIRECTORY);
    int folder_length = name[0] == '/' ? 0 : (int)(text_base_name(path) - path);
    try_path(&lookup, STANDARD_PLACE, "%.*s%s", folder_length, path, name);
    finish(&lookup);
    if (!file->elf)
        debug_search_warn(search,
                          "%s lacks some inline frames without %s: give its folder with "
                          "--debuginfo-dir",
                          image->path, name);
}

void debug_file_unpack(Elf *elf, struct debug_file *file)
{
    struct section packed;
    size_t size = 0;
    if (section_named(elf, ".gnu_debugdata", &packed))
        file->unpacked = inflate_xz(packed.contents, &size);
    file->elf = sections_open(file->unpacked, size);
}
