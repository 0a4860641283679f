/*
 * The HTML report: one file, with its style, its script and its data. The data goes in deflated
 * and in base64, so nothing from a target is ever read as markup.
 */
#include "aggregate/formats/html/payload.h"
#include "base/text.h"

#include <string.h>
#include <zlib.h>

extern const char page_markup[], page_style[], page_script[];

static void put_base64(const unsigned char *bytes, size_t size, FILE *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            fputc_unlocked(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

static void put_data(const struct document *document, const struct format_style *style, FILE *out)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    FILE *memory = open_memstream(&data, &size);
    if (!memory)
        memory_exhausted();
    payload_write(document, style, memory);
    if (fclose(memory))
        memory_exhausted();
    uLongf packed_size = compressBound(size);
    AUTO_FREE unsigned char *packed = xmalloc(packed_size);
    if (compress(packed, &packed_size, (const Bytef *)data, size) != Z_OK)
        memory_exhausted();
    put_base64(packed, packed_size, out);
}

/* The script's modules become one, so an import must be one line and names must not clash. */
static void put_script(FILE *out)
{
    for (const char *line = page_script, *end; *line; line = end) {
        end = strchrnul(line, '\n');
        end += *end != 0;
        if (text_starts_with(line, "export "))
            line += strlen("export ");
        if (!text_starts_with(line, "import "))
            fwrite(line, 1, end - line, out);
    }
}

/* Writes the markup up to `slot`, and returns what follows that. */
static const char *put_until(const char *markup, const char *slot, FILE *out)
{
    const char *found = strstr(markup, slot);
    fwrite(markup, 1, found - markup, out);
    return found + strlen(slot);
}

static void write_html(const struct document *document, const struct format_style *style, FILE *out)
{
    const char *rest = put_until(page_markup, "/*STYLE*/", out);
    fputs(page_style, out);
    rest = put_until(rest, "/*SCRIPT*/", out);
    put_script(out);
    rest = put_until(rest, "/*DATA*/", out);
    put_data(document, style, out);
    fputs(rest, out);
}

const struct format html_format = {
    .name = "html",
    .suffix = ".html",
    .needs = VIEW_LIST(&history_view),
    .shows_views = true,
    .every_view = true,
    .ranged = true,
    .write = write_html,
};
