#include "aggregate/recording/members.h"

#include "base/vector.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16)
#define COMPRESSION_LEVEL 4 /* a fifth smaller than zlib's fastest, for little more time */
#define MEMORY_LEVEL 8
#define OUTPUT_STEP 16384

struct member_writer {
    int fd;
    z_stream stream;
    VECTOR(unsigned char) compressed;
    uint64_t written;
};

struct member_writer *member_writer_create(int fd)
{
    struct member_writer *writer = NEW(struct member_writer);
    writer->fd = fd;
    if (deflateInit2(&writer->stream, COMPRESSION_LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        memory_exhausted();
    return writer;
}

void member_writer_destroy(struct member_writer *writer)
{
    if (!writer)
        return;
    deflateEnd(&writer->stream);
    VECTOR_DEINIT(&writer->compressed);
    free(writer);
}

static void compress_input(struct member_writer *writer, int flush)
{
    z_stream *stream = &writer->stream;
    int status;
    do {
        VECTOR_RESERVE(&writer->compressed, writer->compressed.count + OUTPUT_STEP);
        stream->next_out = writer->compressed.items + writer->compressed.count;
        stream->avail_out = OUTPUT_STEP;
        status = deflate(stream, flush);
        writer->compressed.count += OUTPUT_STEP - stream->avail_out;
    } while (status == Z_OK && !stream->avail_out);
}

void member_add(struct member_writer *writer, const char *text, size_t size)
{
    writer->stream.next_in = (const unsigned char *)text;
    writer->stream.avail_in = size;
    compress_input(writer, Z_NO_FLUSH);
}

static int write_compressed(struct member_writer *writer)
{
    for (size_t done = 0; done < writer->compressed.count;) {
        ssize_t size =
            write(writer->fd, writer->compressed.items + done, writer->compressed.count - done);
        if (size >= 0) {
            done += (size_t)size;
            writer->written += (size_t)size;
        } else if (errno == EAGAIN) {
            /* Launchers hand down pipes that do not block. */
            poll(&(struct pollfd){.fd = writer->fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

int member_finish(struct member_writer *writer)
{
    if (!member_text_size(writer))
        return 0;
    compress_input(writer, Z_FINISH);
    int failure = write_compressed(writer);
    writer->compressed.count = 0;
    deflateReset(&writer->stream);
    return failure;
}

size_t member_text_size(const struct member_writer *writer)
{
    return writer->stream.total_in;
}

uint64_t member_file_size(const struct member_writer *writer)
{
    return writer->written;
}
