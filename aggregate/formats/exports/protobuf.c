#include "aggregate/formats/exports/protobuf.h"

#include <string.h>
#include <zlib.h>

#define WIRE_VARINT 0
#define WIRE_BYTES 2
#define GZIP_WRAPPER 16

struct proto_file {
    FILE *out;
    z_stream stream;
};

void proto_varint(proto *message, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        VECTOR_PUSH(message, (unsigned char)(value | 0x80));
    VECTOR_PUSH(message, (unsigned char)value);
}

void proto_number(proto *message, unsigned field, uint64_t value)
{
    if (!value)
        return;
    proto_varint(message, field << 3 | WIRE_VARINT);
    proto_varint(message, value);
}

static void add_bytes(proto *message, unsigned field, const void *bytes, size_t size)
{
    proto_varint(message, field << 3 | WIRE_BYTES);
    proto_varint(message, size);
    VECTOR_RESERVE(message, message->count + size);
    if (size)
        memcpy(message->items + message->count, bytes, size);
    message->count += size;
}

void proto_text(proto *message, unsigned field, const char *text)
{
    add_bytes(message, field, text, strlen(text));
}

void proto_nest(proto *message, unsigned field, proto *inner)
{
    add_bytes(message, field, inner->items, inner->count);
    VECTOR_DEINIT(inner);
}

struct proto_file *proto_file_create(FILE *out)
{
    struct proto_file *file = NEW(struct proto_file);
    file->out = out;
    if (deflateInit2(&file->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
                     MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        memory_exhausted();
    return file;
}

static void drain(struct proto_file *file, int flush)
{
    unsigned char buffer[16384];
    do {
        file->stream.next_out = buffer;
        file->stream.avail_out = sizeof buffer;
        deflate(&file->stream, flush);
        fwrite(buffer, 1, sizeof buffer - file->stream.avail_out, file->out);
    } while (!file->stream.avail_out);
    file->stream.next_out = NULL;
}

void proto_file_add(struct proto_file *file, proto *fields)
{
    file->stream.next_in = fields->items;
    file->stream.avail_in = fields->count;
    drain(file, Z_NO_FLUSH);
    VECTOR_DEINIT(fields);
}

void proto_file_destroy(struct proto_file *file)
{
    drain(file, Z_FINISH);
    deflateEnd(&file->stream);
    free(file);
}
