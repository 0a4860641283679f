#include "aggregate/json/writer.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

/* When indented, values nested deeper than this share a line. */
#define LINE_DEPTH 2

void json_writer_deinit(struct json_writer *writer)
{
    VECTOR_DEINIT(&writer->text);
}

static inline void append(struct json_writer *writer, const char *bytes, size_t size)
{
    if (!size)
        return;
    if (writer->out) {
        fwrite_unlocked(bytes, 1, size, writer->out);
        return;
    }
    if (writer->text.count + size > writer->text.capacity)
        VECTOR_RESERVE(&writer->text, writer->text.count + size);
    memcpy(writer->text.items + writer->text.count, bytes, size);
    writer->text.count += size;
}

static inline void append_text(struct json_writer *writer, const char *text)
{
    append(writer, text, strlen(text));
}

static inline void append_digits(struct json_writer *writer, uint64_t number, unsigned base)
{
    char digits[20], *end = digits + sizeof digits, *at = end;
    do
        *--at = "0123456789abcdef"[number % base];
    while (number /= base);
    append(writer, at, (size_t)(end - at));
}

/* Takes over `value`. Jansson makes NULL of what JSON cannot hold. */
static void append_jansson(struct json_writer *writer, json_t *value)
{
    AUTO_FREE char *json = json_dumps(value ? value : json_null(), JSON_ENCODE_ANY);
    json_decref(value);
    if (!json)
        memory_exhausted();
    append_text(writer, json);
}

static void break_line(struct json_writer *writer)
{
    append_text(writer, "\n");
    for (unsigned i = 0; i < writer->depth; i++)
        append_text(writer, "  ");
}

static void begin_value(struct json_writer *writer, const char *key)
{
    if (writer->needs_comma)
        append_text(writer, ",");
    if (writer->indented && writer->depth && writer->depth <= LINE_DEPTH)
        break_line(writer);
    else if (writer->indented && writer->needs_comma)
        append_text(writer, " ");
    if (key) {
        append_text(writer, "\"");
        append_text(writer, key);
        append_text(writer, "\":");
        if (writer->indented)
            append_text(writer, " ");
    }
    writer->needs_comma = true;
}

void json_begin(struct json_writer *writer, const char *key, char bracket)
{
    begin_value(writer, key);
    append(writer, &bracket, 1);
    writer->depth++;
    writer->needs_comma = false;
}

void json_end(struct json_writer *writer, char bracket)
{
    if (--writer->depth < LINE_DEPTH && writer->indented && writer->needs_comma)
        break_line(writer);
    append(writer, &bracket, 1);
    writer->needs_comma = true;
}

void json_end_line(struct json_writer *writer)
{
    append_text(writer, "\n");
    writer->needs_comma = false;
}

void json_put_null(struct json_writer *writer, const char *key)
{
    begin_value(writer, key);
    append_text(writer, "null");
}

void json_put_bool(struct json_writer *writer, const char *key, bool flag)
{
    begin_value(writer, key);
    append_text(writer, flag ? "true" : "false");
}

void json_put_integer(struct json_writer *writer, const char *key, int64_t number)
{
    begin_value(writer, key);
    if (number < 0)
        append_text(writer, "-");
    append_digits(writer, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
}

void json_put_number(struct json_writer *writer, const char *key, double number)
{
    char digits[32] = "null";
    if (isfinite(number))
        snprintf(digits, sizeof digits, "%.10g", number);
    /* The live view sets the locale, whose decimal point may be a comma. */
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    begin_value(writer, key);
    append_text(writer, digits);
}

void json_put_exact(struct json_writer *writer, const char *key, double number)
{
    begin_value(writer, key);
    append_jansson(writer, json_real(number));
}

void json_put_hex(struct json_writer *writer, const char *key, uint64_t word)
{
    begin_value(writer, key);
    append_text(writer, "\"0x");
    append_digits(writer, word, 16);
    append_text(writer, "\"");
}

void json_put_text(struct json_writer *writer, const char *key, const char *text)
{
    begin_value(writer, key);
    const char *end = text;
    while (end && *end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    if (!end || *end) {
        append_jansson(writer, json_string(text));
        return;
    }
    append_text(writer, "\"");
    append(writer, text, (size_t)(end - text));
    append_text(writer, "\"");
}

void json_put_items(struct json_writer *writer, const char *key, struct json_writer *items)
{
    json_begin(writer, key, '[');
    append(writer, items->text.items, items->text.count);
    json_end(writer, ']');
    json_truncate(items, 0);
}

void json_truncate(struct json_writer *writer, size_t size)
{
    writer->text.count = size;
    writer->needs_comma = size && writer->text.items[size - 1] != '\n';
}
