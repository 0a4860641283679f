#include "sampler/core/recognise.h"

#include "base/memory.h"

#include <elf.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define START_SIZE 4096

static bool begins_with(const unsigned char *start, const char *magic)
{
    return !memcmp(start, magic, strlen(magic));
}

static enum file_kind kind_of(const unsigned char *start)
{
    bool big = start[EI_DATA] == ELFDATA2MSB;
    if (!begins_with(start, ELFMAG))
        return FILE_OTHER;
    return start[offsetof(Elf64_Ehdr, e_type) + big] == ET_CORE ? FILE_CORE : FILE_BINARY;
}

/* Recordings and dumps are read in gzip. */
static bool is_gzipped_core(const unsigned char *start)
{
    unsigned char header[sizeof(Elf64_Ehdr)] = {0};
    z_stream stream = {.next_in = (unsigned char *)start,
                       .avail_in = START_SIZE,
                       .next_out = header,
                       .avail_out = sizeof header};
    if (!begins_with(start, "\x1f\x8b") || inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
        return false;
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return kind_of(header) == FILE_CORE;
}

static const char *find_unpacker(const unsigned char *start)
{
    static const struct {
        const char *magic, *program;
    } formats[] = {{"\x28\xb5\x2f\xfd", "zstd"},
                   {"\x04\x22\x4d\x18", "lz4"},
                   {"\xfd\x37zXZ", "xz"},
                   {"BZh91AY", "bzip2"}};
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        if (begins_with(start, formats[i].magic))
            return formats[i].program;
    return is_gzipped_core(start) ? "gzip" : NULL;
}

struct error *file_recognise(int fd, const char *path, enum file_kind *kind)
{
    unsigned char start[START_SIZE] = {0};
    *kind = pread(fd, start, sizeof start, 0) > 0 ? kind_of(start) : FILE_OTHER;
    const char *unpacker = find_unpacker(start);
    if (unpacker)
        return error_create(ERROR_FORMAT, "%s is compressed; unpack it first: %s -dc %s > core",
                            path, unpacker, path);
    if (begins_with(start, "ProblemType: Crash"))
        return error_create(ERROR_FORMAT,
                            "%s is a report of apport's; take the core file out first: "
                            "apport-unpack %s crash && stackshot crash/CoreDump",
                            path, path);
    return NULL;
}
