#include "aggregate/recording/lines.h"

#include "base/limits.h"
#include "base/vector.h"

#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_FIRST_BYTE 0x1f
#define STEP 65536

struct line_reader {
    int fd;
    z_stream stream; /* next_in and avail_in are the unused input, even of plain text */
    VECTOR(unsigned char) input;
    VECTOR(char) text;
    size_t taken;    /* the text before this has been given out */
    size_t searched; /* and there is no newline from there to here */
    uint64_t bytes_in, bytes_out, bytes_exempt;
    bool started, gzipped, exhausted;
    enum lines_end end;
};

static void gzip_stream_init(z_stream *stream)
{
    *stream = (z_stream){0};
    if (inflateInit2(stream, MAX_WBITS + 16) != Z_OK)
        memory_exhausted();
}

struct line_reader *line_reader_create(const void *start, size_t size, int fd)
{
    struct line_reader *reader = NEW(struct line_reader);
    reader->fd = fd;
    gzip_stream_init(&reader->stream);
    VECTOR_RESERVE(&reader->input, size + STEP);
    VECTOR_RESERVE(&reader->text, STEP);
    if (size)
        memcpy(reader->input.items, start, size);
    reader->stream.next_in = reader->input.items;
    reader->stream.avail_in = size;
    return reader;
}

void line_reader_destroy(struct line_reader *reader)
{
    if (!reader)
        return;
    inflateEnd(&reader->stream);
    VECTOR_DEINIT(&reader->input);
    VECTOR_DEINIT(&reader->text);
    free(reader);
}

/* Leaves fewer than `wanted` bytes of unused input only at the end of the file. */
static struct error *fill_input(struct line_reader *reader, size_t wanted)
{
    z_stream *stream = &reader->stream;
    while (stream->avail_in < wanted && reader->fd >= 0) {
        stream->next_in = memmove(reader->input.items, stream->next_in, stream->avail_in);
        ssize_t size = read(reader->fd, reader->input.items + stream->avail_in,
                            reader->input.capacity - stream->avail_in);
        if (size > 0)
            stream->avail_in += (size_t)size;
        else if (!size)
            reader->fd = -1;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = reader->fd, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            return error_from_errno(errno, "cannot read it");
    }
    return NULL;
}

struct error *line_reader_peek(struct line_reader *reader, size_t wanted, const void **bytes,
                               size_t *size)
{
    TRY(fill_input(reader, wanted));
    *bytes = reader->stream.next_in;
    *size = reader->stream.avail_in < wanted ? reader->stream.avail_in : wanted;
    return NULL;
}

static void add_plain_text(struct line_reader *reader)
{
    z_stream *stream = &reader->stream;
    VECTOR_RESERVE(&reader->text, reader->text.count + stream->avail_in);
    memcpy(reader->text.items + reader->text.count, stream->next_in, stream->avail_in);
    reader->text.count += stream->avail_in;
    stream->avail_in = 0;
}

static struct error *check_expansion(const struct line_reader *reader)
{
    const z_stream *stream = &reader->stream;
    if (stream->total_out > LIMIT_MEMBER)
        return error_create(ERROR_FORMAT,
                            "a gzip member holds more than the limit of %d MiB; if the file was "
                            "compressed anew, gunzip it first",
                            LIMIT_MEMBER >> 20);
    if (reader->bytes_out + stream->total_out >
        LIMIT_MEMBER + reader->bytes_exempt +
            LIMIT_EXPANSION * (reader->bytes_in + stream->total_in))
        return error_create(ERROR_FORMAT,
                            "it expands past the limit of %d times its size, as no recording does",
                            LIMIT_EXPANSION);
    return NULL;
}

/* The member is inflated beyond the end of the text, and joins it only if it proves whole. */
static struct error *add_member(struct line_reader *reader)
{
    z_stream *stream = &reader->stream;
    inflateReset(stream);
    for (int status = Z_OK; status != Z_STREAM_END;) {
        TRY(fill_input(reader, 1));
        size_t used = reader->text.count + stream->total_out;
        VECTOR_RESERVE(&reader->text, used + STEP);
        stream->next_out = (unsigned char *)reader->text.items + used;
        stream->avail_out = STEP;
        status = inflate(stream, Z_NO_FLUSH);
        if (status == Z_MEM_ERROR)
            memory_exhausted();
        if (status != Z_OK && status != Z_STREAM_END) {
            reader->end = status == Z_BUF_ERROR ? LINES_CUT : LINES_DAMAGED;
            reader->exhausted = true;
            return NULL;
        }
        TRY(check_expansion(reader));
    }
    reader->text.count += stream->total_out;
    reader->bytes_in += stream->total_in;
    reader->bytes_out += stream->total_out;
    return NULL;
}

static struct error *add_text(struct line_reader *reader)
{
    reader->text.count -= reader->taken;
    if (reader->taken)
        memmove(reader->text.items, reader->text.items + reader->taken, reader->text.count);
    reader->searched = reader->text.count;
    reader->taken = 0;

    TRY(fill_input(reader, 1));
    if (!reader->stream.avail_in) {
        reader->exhausted = true;
        return NULL;
    }
    if (!reader->started)
        reader->gzipped = *reader->stream.next_in == GZIP_FIRST_BYTE;
    reader->started = true;
    if (reader->gzipped)
        return add_member(reader);
    add_plain_text(reader);
    return NULL;
}

struct error *line_reader_next(struct line_reader *reader, struct line *line)
{
    for (;;) {
        const char *text = reader->text.items, *start = text + reader->taken;
        const char *newline =
            memchr(text + reader->searched, '\n', reader->text.count - reader->searched);
        size_t size = (size_t)((newline ? newline : text + reader->text.count) - start);
        if (size > LIMIT_LINE)
            return error_create(ERROR_FORMAT, "a line is longer than the limit of %d MiB",
                                LIMIT_LINE >> 20);
        if (newline || reader->exhausted) {
            *line = (struct line){newline || size ? start : NULL, size, newline != NULL};
            reader->searched = reader->taken += size + line->finished;
            return NULL;
        }
        TRY(add_text(reader));
    }
}

void line_reader_exempt(struct line_reader *reader, size_t size)
{
    reader->bytes_exempt += size;
}

enum lines_end line_reader_end(const struct line_reader *reader)
{
    return reader->end;
}

size_t lines_preview(const void *start, size_t size, char *text, size_t room)
{
    if (!size)
        return 0;
    if (*(const unsigned char *)start != GZIP_FIRST_BYTE) {
        size = size < room ? size : room;
        memcpy(text, start, size);
        return size;
    }
    z_stream stream;
    gzip_stream_init(&stream);
    stream.next_in = start;
    stream.avail_in = size;
    stream.next_out = (unsigned char *)text;
    stream.avail_out = room;
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return room - stream.avail_out;
}
