#include "sampler/probes/python/strings.h"

#include "base/limits.h"

#define KIND_MASK 7 /* the bytes in a character */
#define COMPACT (1 << 3)
#define ASCII (1 << 4)

struct shape {
    size_t start, width, length; /* the width is 0 for what is no compact string */
};

static struct shape shape_of(const struct python_layout *layout, const uint8_t *header)
{
    const uint16_t *at = layout->at;
    uint32_t state = (uint32_t)int_at(header, at[STRING_STATE]) >> at[STRING_KIND_SHIFT];
    uint64_t length = word_at(header, at[OBJECT_SIZE]);
    size_t width = state & KIND_MASK;
    if (!(state & COMPACT) || (width != 1 && (state & ASCII || (width != 2 && width != 4))))
        return (struct shape){at[STRING_ASCII_DATA], 0, 0};
    /* One more than fits, so that text_clean marks the cut. */
    return (struct shape){at[state & ASCII ? STRING_ASCII_DATA : STRING_OTHER_DATA], width,
                          length <= LIMIT_TEXT ? length : LIMIT_TEXT + 1};
}

size_t python_string_size(const struct python_layout *layout, const uint8_t *header)
{
    struct shape shape = shape_of(layout, header);
    return shape.start + shape.width * shape.length;
}

static char *put_character(char *out, uint32_t character)
{
    /* Python keeps the bytes of a file name that are no UTF-8 as these surrogates. */
    if ((character && character < 0x80) || (character >= 0xdc80 && character <= 0xdcff)) {
        *out = (char)character;
        return out + 1;
    }
    if (!character || character > 0x10ffff)
        character = 0xfffd;
    int more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80U >> more | character >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return out;
}

char *python_string_decode(const struct python_layout *layout, const uint8_t *object, size_t size)
{
    if (size < layout->at[STRING_ASCII_DATA] || size < python_string_size(layout, object))
        return NULL;
    struct shape shape = shape_of(layout, object);
    if (!shape.width)
        return NULL;
    char *text = xmalloc(4 * shape.length + 1), *out = text;
    for (size_t i = 0; i < shape.length; i++) {
        uint32_t character = 0;
        memcpy(&character, object + shape.start + i * shape.width, shape.width);
        out = put_character(out, character);
    }
    *out = '\0';
    return text;
}

char *python_string_read(const struct python_layout *layout, const struct target_reader *target,
                         uint64_t address)
{
    uint8_t start[PYTHON_HEAD_SIZE];
    size_t got = target_read(target, address, start, sizeof start);
    if (got < layout->at[STRING_ASCII_DATA])
        return NULL;
    size_t size = python_string_size(layout, start);
    if (size <= got)
        return python_string_decode(layout, start, size);
    AUTO_FREE uint8_t *whole = xmalloc(size);
    return python_string_decode(layout, whole, target_read(target, address, whole, size));
}
