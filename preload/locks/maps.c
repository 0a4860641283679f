#include "preload/locks/maps.h"

#include "preload/locks/process.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Small, since the stack is the program's and may be a fibre's. */
#define LINE_SIZE 500
#define CHUNK_SIZE 512

/* Passes over the character that follows, too. */
static uint64_t take_number(const char **text, unsigned base)
{
    static const char digits[] = "0123456789abcdef";
    uint64_t number = 0;
    for (const char *digit; **text && (digit = strchr(digits, **text)); ++*text)
        number = number * base + (uint64_t)(digit - digits);
    *text += **text != '\0';
    return number;
}

/* `first` is the latest mapping that began a file. The device is as makedev gives it. */
static bool parse(const char *line, struct own_mapping *mapping, struct own_mapping *first)
{
    mapping->start = take_number(&line, 16);
    mapping->end = take_number(&line, 16);
    if (strlen(line) < sizeof "rwxp")
        return false;
    bool readable = line[0] == 'r';
    mapping->executable = line[2] == 'x';
    mapping->shared = line[3] == 's';
    line += sizeof "rwxp";
    mapping->offset = take_number(&line, 16);
    uint64_t major = take_number(&line, 16), minor = take_number(&line, 16);
    mapping->device =
        (major & 0xfff) << 8 | (major >> 12) << 44 | (minor & 0xff) | (minor >> 8) << 20;
    mapping->inode = take_number(&line, 10);
    mapping->path = line + strspn(line, " ");
    /* lld and mold map a small file's first page once for each segment. */
    bool same = first->inode == mapping->inode && first->device == mapping->device;
    if (mapping->inode && !mapping->offset && readable && !(same && first->end == mapping->start)) {
        *first = *mapping;
        same = true;
    }
    if (same)
        first->end = mapping->end;
    mapping->header = same ? first->start : 0;
    return true;
}

bool maps_scan(bool (*visit)(const struct own_mapping *mapping, void *context), void *context)
{
    if (LOAD(this_process.sandboxed))
        return false;
    /* The calls are raw so that they are no points of cancellation. */
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char chunk[CHUNK_SIZE], line[LINE_SIZE + 1] = "";
    struct own_mapping mapping, first = {0};
    size_t length = 0;
    bool done = false;
    long size;
    while (!done && (size = syscall(SYS_read, fd, chunk, sizeof chunk)) > 0) {
        for (long i = 0; i < size && !done; i++) {
            if (chunk[i] != '\n') {
                line[length] = chunk[i];
                length += length < LINE_SIZE;
                continue;
            }
            line[length] = '\0';
            if (parse(line, &mapping, &first)) {
                mapping.path = length < LINE_SIZE ? mapping.path : "";
                done = visit(&mapping, context);
            }
            length = 0;
        }
    }
    syscall(SYS_close, fd);
    return done || size == 0;
}
