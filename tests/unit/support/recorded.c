#include "tests/unit/support/recorded.h"

#include "aggregate/recording/recording.h"
#include "tests/unit/support/unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

void recorded_add_run(struct recorded *file, const struct run_plan *plan)
{
    AUTO_CLOSE int fd = memfd_create("recording", 0);
    struct recording_writer *writer = recording_writer_create(fd, "x.stackshot");
    assert_ok(run_generate(plan, recording_writer_sink(writer)));
    size_t size = recording_writer_size(writer);
    recording_writer_destroy(writer);
    VECTOR_RESERVE(file, file->count + size + 1);
    assert_int_equal(pread(fd, file->items + file->count, size + 1, 0), size);
    file->count += size;
}

void recorded_add_bytes(struct recorded *file, const void *bytes, size_t size)
{
    VECTOR_RESERVE(file, file->count + size);
    memcpy(file->items + file->count, bytes, size);
    file->count += size;
}

void recorded_add_text(struct recorded *file, const char *text)
{
    recorded_add_bytes(file, text, strlen(text));
}

void recorded_add_member(struct recorded *file, const void *bytes, size_t size)
{
    z_stream stream = {.next_in = bytes, .avail_in = size};
    assert_int_equal(deflateInit2(&stream, 4, Z_DEFLATED, MAX_WBITS + 16, 8, 0), Z_OK);
    stream.avail_out = deflateBound(&stream, size);
    VECTOR_RESERVE(file, file->count + stream.avail_out);
    stream.next_out = (unsigned char *)file->items + file->count;
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    file->count += stream.total_out;
    deflateEnd(&stream);
}

struct error *recorded_read(const struct recorded *file, size_t size, struct sink *sink)
{
    AUTO_CLOSE int fd = memfd_create("recording", 0);
    if (size)
        assert_int_equal(pwrite(fd, file->items, size, 0), size);
    return recording_read(fd, "x.stackshot", sink);
}
