#include "sampler/target/maps.h"

#include "sampler/proc/descriptor_limit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    MAX_TEXT = 64 << 20,
    READ_SIZE = 16384
};

static bool take_number(char **text, int base, char separator, uint64_t *number)
{
    char *end;
    *number = strtoull(*text, &end, base);
    if (end == *text || (*end && *end != separator))
        return false;
    *text = end + (*end != '\0');
    return true;
}

/* The kernel escapes newlines in a path, and nothing else. */
static void set_path(struct mapping *mapping, char *path)
{
    static const char deleted[] = " (deleted)";
    char *end = path;
    for (const char *next = path; *next;) {
        bool newline = *next == '\\' && strncmp(next, "\\012", 4) == 0;
        *end++ = newline ? '\n' : *next;
        next += newline ? 4 : 1;
    }
    *end = '\0';
    size_t length = end - path;
    mapping->deleted = length > strlen(deleted) && strcmp(end - strlen(deleted), deleted) == 0;
    if (mapping->deleted)
        path[length - strlen(deleted)] = '\0';
    mapping->path = path;
}

static enum mapping_kind kind_of(const struct mapping *mapping)
{
    /* Shared and huge anonymous memory are backed by files that never had a name. */
    static const char *const nameless[] = {"/dev/zero", "/anon_hugepage", "/SYSV"};
    if (mapping->path[0] != '/')
        return strcmp(mapping->path, "[vdso]") == 0 ? MAPPING_VDSO : MAPPING_ANONYMOUS;
    for (size_t i = 0; i < ARRAY_LENGTH(nameless); i++)
        if (strncmp(mapping->path, nameless[i], strlen(nameless[i])) == 0)
            return MAPPING_ANONYMOUS;
    return MAPPING_FILE;
}

static bool parse_line(char *line, struct mapping *mapping, bool *executable)
{
    uint64_t major_number, minor_number;
    if (!take_number(&line, 16, '-', &mapping->start) ||
        !take_number(&line, 16, ' ', &mapping->end) || strnlen(line, 5) < 5)
        return false;
    *executable = line[2] == 'x';
    mapping->writable = line[1] == 'w';
    mapping->shared = line[3] == 's';
    line += 5;
    if (!take_number(&line, 16, ' ', &mapping->offset) ||
        !take_number(&line, 16, ':', &major_number) ||
        !take_number(&line, 16, ' ', &minor_number) ||
        !take_number(&line, 10, ' ', &mapping->inode))
        return false;
    mapping->device = makedev(major_number, minor_number);
    set_path(mapping, line + strspn(line, " "));
    mapping->kind = kind_of(mapping);
    return mapping->start < mapping->end;
}

static void parse(char *text, enum maps_filter filter, struct maps *maps)
{
    *maps = (struct maps){.text = text};
    struct mapping first = {0};
    uint64_t previous_end = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        struct mapping mapping = {0};
        bool executable;
        /* Lines can overlap when the process changes its mappings between two reads. */
        if (!parse_line(line, &mapping, &executable) || mapping.start < previous_end)
            continue;
        if (mapping.offset == 0 && mapping.kind != MAPPING_ANONYMOUS)
            first = mapping;
        if (first.device == mapping.device && first.inode == mapping.inode)
            mapping.header = first.start;
        if (executable || filter == MAPS_ALL) {
            VECTOR_PUSH(&maps->mappings, mapping);
            previous_end = mapping.end;
        }
    }
}

/* Most of the text is about data, and a process's maps are kept for as long as it lives. */
void maps_own_paths(struct maps *maps)
{
    size_t size = 1;
    VECTOR_FOR_EACH (mapping, &maps->mappings)
        size += strlen(mapping->path) + 1;
    char *paths = xmalloc(size), *next = paths;
    VECTOR_FOR_EACH (mapping, &maps->mappings) {
        size_t length = strlen(mapping->path) + 1;
        mapping->path = memcpy(next, mapping->path, length);
        next += length;
    }
    free(maps->text);
    maps->text = paths;
}

void maps_parse(char *text, enum maps_filter filter, struct maps *maps)
{
    parse(text, filter, maps);
    maps_own_paths(maps);
}

static char *read_text(int fd)
{
    VECTOR(char) text = {0};
    ssize_t size = fd < 0 ? -1 : 1;
    while (size > 0 && text.count < MAX_TEXT) {
        VECTOR_RESERVE(&text, text.count + READ_SIZE + 1);
        size = read(fd, text.items + text.count, READ_SIZE);
        text.count += size > 0 ? size : 0;
    }
    if (size < 0 || text.count == 0)
        VECTOR_DEINIT(&text);
    return text.items;
}

bool maps_read(int fd, enum maps_filter filter, struct maps *maps)
{
    char *text = read_text(fd);
    if (text)
        maps_parse(text, filter, maps);
    return text;
}

void maps_deinit(struct maps *maps)
{
    VECTOR_DEINIT(&maps->mappings);
    free(maps->text);
    maps->text = NULL;
}

const struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
    for (size_t low = 0, high = maps->mappings.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct mapping *mapping = &maps->mappings.items[middle];
        if (address < mapping->start)
            high = middle;
        else if (address >= mapping->end)
            low = middle + 1;
        else
            return mapping;
    }
    return NULL;
}

bool maps_same_file(const void *bytes, const struct mapping *mapping)
{
    struct maps own;
    AUTO_CLOSE int fd = descriptor_limit_watch(open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
    parse(read_text(fd), MAPS_ALL, &own);
    const struct mapping *ours = maps_find(&own, (uintptr_t)bytes);
    bool same = ours && ours->device == mapping->device && ours->inode == mapping->inode;
    maps_deinit(&own);
    return same;
}
