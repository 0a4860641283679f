#include "sampler/symbols/jit/listing.h"

#include "base/limits.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_TEXT ((off_t)256 << 20) /* of a perf map, and of a jitdump's names */
#define MOST_DUMP ((off_t)4 << 30)   /* it has the code as well */
#define MOST_ENTRIES (1 << 20)
#define MOVE_REACH 4096 /* entries, among which moved code is looked for */
#define CHUNK (64 << 10)

/* From Linux's tools/perf/Documentation/jitdump-specification.txt. */
#define JITDUMP_MAGIC 0x4A695444
enum {
    JIT_CODE_LOAD = 0,
    JIT_CODE_MOVE = 1,
};

struct dump_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

struct record_header {
    uint32_t id, size;
    uint64_t time;
};

struct load_record {
    struct record_header header;
    uint32_t pid, tid;
    uint64_t start, code, size, index; /* then the name */
};

struct move_record {
    struct record_header header;
    uint32_t pid, tid;
    uint64_t start, old_code, new_code, size, index;
};

void listing_deinit(struct listing *listing)
{
    VECTOR_FOR_EACH (code, &listing->code)
        free(code->name);
    VECTOR_DEINIT(&listing->code);
    *listing = (struct listing){.rewrites = listing->rewrites + 1};
}

static void add(struct listing *listing, uint64_t start, uint64_t size, const char *name,
                size_t room)
{
    size_t length = name ? strnlen(name, room < LIMIT_TEXT + 1 ? room : LIMIT_TEXT + 1) : 0;
    if (!size || start + size < start || listing->code.count == MOST_ENTRIES ||
        listing->text > MOST_TEXT)
        return;
    listing->text += (off_t)length;
    VECTOR_PUSH(&listing->code,
                (struct listed_code){start, size, length ? xstrndup(name, length) : NULL});
}

/* START SIZE NAME, the numbers in hexadecimal. */
static void add_line(struct listing *listing, const char *line)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    if (rest == line || *rest != ' ')
        return;
    uint64_t size = strtoull(rest, &rest, 16);
    size_t blanks = strspn(rest, " \t");
    if (blanks && rest[blanks])
        add(listing, start, size, rest + blanks, SIZE_MAX);
}

/* Each of these returns how many bytes it is done with. */

static size_t add_lines(struct listing *listing, char *chunk, size_t size)
{
    char *line = chunk;
    for (char *end; (end = memchr(line, '\n', chunk + size - line)); line = end + 1) {
        *end = '\0';
        add_line(listing, line);
    }
    return line == chunk && size == CHUNK ? size : (size_t)(line - chunk);
}

static void add_move(struct listing *listing, const struct move_record *move)
{
    size_t count = listing->code.count;
    const struct listed_code *old =
        listing_find(listing, move->old_code, count > MOVE_REACH ? count - MOVE_REACH : 0);
    const char *name = old && old->start == move->old_code ? old->name : NULL;
    add(listing, move->old_code, move->size, NULL, 0);
    add(listing, move->new_code, move->size, name, SIZE_MAX);
}

static size_t skip_header(const char *chunk, size_t size)
{
    struct dump_header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, chunk, sizeof header);
    return header.magic == JITDUMP_MAGIC && header.size >= sizeof header ? header.size : 0;
}

/* Only the start of a record is of use, so the last one may reach beyond the chunk. */
static size_t add_records(struct listing *listing, const char *chunk, size_t size, size_t in_file)
{
    size_t at = 0;
    union {
        struct record_header header;
        struct load_record load;
        struct move_record move;
    } record;
    while (at + sizeof record.header <= size) {
        size_t have = size - at;
        memcpy(&record, chunk + at, have < sizeof record ? have : sizeof record);
        size_t whole = record.header.size, useful = sizeof record + LIMIT_TEXT;
        useful = whole < useful ? whole : useful;
        if (whole < sizeof record.header || whole > in_file - at || useful > have)
            break;
        if (record.header.id == JIT_CODE_LOAD && whole > sizeof record.load)
            add(listing, record.load.code, record.load.size, chunk + at + sizeof record.load,
                useful - sizeof record.load);
        else if (record.header.id == JIT_CODE_MOVE && whole >= sizeof record.move)
            add_move(listing, &record.move);
        at += whole;
    }
    return at;
}

static void read_ends(int fd, off_t consumed, struct listing_ends *ends)
{
    off_t size = consumed < (off_t)sizeof ends->head ? consumed : (off_t)sizeof ends->head;
    *ends = (struct listing_ends){{0}, {0}};
    if (pread(fd, ends->head, size, 0) != size ||
        pread(fd, ends->tail, size, consumed - size) != size)
        *ends = (struct listing_ends){{0}, {0}};
}

void listing_read(struct listing *listing, enum listing_format format, int fd)
{
    struct stat status;
    struct listing_ends ends;
    if (fstat(fd, &status))
        return;
    read_ends(fd, listing->consumed, &ends);
    if (status.st_size < listing->consumed || memcmp(&ends, &listing->ends, sizeof ends) != 0)
        listing_deinit(listing); /* as by each jcmd */
    off_t end = format == LISTING_PERF_MAP ? MOST_TEXT : MOST_DUMP;
    end = status.st_size < end ? status.st_size : end;
    if (listing->consumed >= end)
        return;
    AUTO_FREE char *chunk = xmalloc(CHUNK);
    for (size_t done = 1; done && listing->consumed < end; listing->consumed += (off_t)done) {
        size_t left = end - listing->consumed;
        ssize_t size = pread(fd, chunk, left < CHUNK ? left : CHUNK, listing->consumed);
        if (size <= 0)
            break;
        done = format == LISTING_PERF_MAP ? add_lines(listing, chunk, size)
               : listing->consumed        ? add_records(listing, chunk, size, left)
                                          : skip_header(chunk, size);
    }
    read_ends(fd, listing->consumed, &listing->ends);
}

const struct listed_code *listing_find(const struct listing *listing, uint64_t address,
                                       size_t first)
{
    for (size_t i = listing->code.count; i-- > first;)
        if (address - listing->code.items[i].start < listing->code.items[i].size)
            return &listing->code.items[i];
    return NULL;
}
