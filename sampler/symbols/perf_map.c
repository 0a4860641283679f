#include "sampler/symbols/perf_map.h"

#include "base/limits.h"
#include "sampler/target/files.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_LIMIT (256 << 20)
#define ENTRY_LIMIT (1 << 20)
#define CHUNK (64 << 10)

void perf_map_deinit(struct perf_map *map)
{
    VECTOR_FOR_EACH (name, &map->names)
        free(*name);
    VECTOR_DEINIT(&map->names);
    ranges_deinit(&map->ranges);
    map->consumed = 0;
}

/* Anyone can put a file in /tmp, so only a regular one of the target's owner or root counts. */
static int open_map(const struct image *image, struct stat *status)
{
    AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", image->inner_pid);
    struct file_access access = {
        .root_fd = image->root_fd, .user = &image->user, .trusted_links_only = true};
    int fd = file_open(access, path);
    if (fd >= 0 && !fstat(fd, status) && (status->st_uid == image->user.uid || !status->st_uid))
        return fd;
    cleanup_close(&fd);
    return -1;
}

/* START SIZE NAME, the numbers in hexadecimal. */
static void add_line(struct perf_map *map, const char *line)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    if (rest == line || *rest != ' ')
        return;
    uint64_t size = strtoull(rest, &rest, 16);
    size_t blanks = strspn(rest, " \t");
    if (!size || !blanks || !rest[blanks] || map->names.count == ENTRY_LIMIT)
        return;
    ranges_add(&map->ranges, start, start + size, map->names.count);
    VECTOR_PUSH(&map->names, xstrndup(rest + blanks, strnlen(rest + blanks, LIMIT_TEXT + 1)));
}

static void read_new_lines(struct perf_map *map, const struct image *image)
{
    struct stat status;
    AUTO_CLOSE int fd = open_map(image, &status);
    if (fd < 0)
        return;
    if (status.st_size < map->consumed)
        perf_map_deinit(map);
    AUTO_FREE char *chunk = xmalloc(CHUNK);
    while (map->consumed < status.st_size && map->consumed < FILE_LIMIT) {
        ssize_t size = pread(fd, chunk, CHUNK, map->consumed);
        char *line = chunk;
        for (char *end; size > 0 && (end = memchr(line, '\n', chunk + size - line));
             line = end + 1) {
            *end = '\0';
            add_line(map, line);
        }
        if (line == chunk) /* the last line is still being written, or is no line at all */
            return;
        map->consumed += line - chunk;
    }
}

const char *perf_map_find(struct perf_map *map, const struct image *image, uint64_t address)
{
    read_new_lines(map, image);
    /* Code memory is reused, so the last line that covers the address is the true one. */
    for (size_t i = map->ranges.list.count; i-- > 0;) {
        const struct range *range = &map->ranges.list.items[i];
        if (address >= range->start && address < range->end)
            return map->names.items[range->value];
    }
    return NULL;
}
