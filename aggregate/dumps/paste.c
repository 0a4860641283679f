#include "aggregate/dumps/paste.h"

#include "aggregate/dumps/log_prefix.h"
#include "aggregate/recording/lines.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/vector.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define LINES_AHEAD 2000 /* by which the width of a terminal is told */
#define NARROWEST 40
#define RAGGED 8 /* columns by which lines that were broken at spaces often fall short */

struct paste {
    struct line_reader *reader;
    VECTOR(char *) ahead;
    size_t taken;
    bool ended, measured;
    bool unfinished; /* the file does not end with a newline */
    size_t width;    /* at which a terminal broke lines, even within words; or 0 */
    VECTOR(char) line;
};

static char *put_utf8(char *to, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(leads[more] | code >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return to;
}

/*
 * From a byte order mark on; returns the end of the UTF-8, or NULL. Not iconv, whose modules a
 * static stackshot cannot load.
 */
static char *convert_utf16(const uint8_t *bytes, size_t size, char *to)
{
    bool big = bytes[0] == 0xfe;
    uint32_t high = 0; /* the first of a surrogate pair */
    for (size_t at = 2; at + 1 < size; at += 2) {
        uint32_t unit = bytes[at + !big] << 8 | bytes[at + big];
        if (((unit & 0xfc00) == 0xdc00) != (high != 0))
            return NULL;
        bool opens = (unit & 0xfc00) == 0xd800;
        if (!opens)
            to = put_utf8(to, high ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)) : unit);
        high = opens ? unit : 0;
    }
    return high || size % 2 ? NULL : to;
}

static struct error *decode_utf16(const void *start, size_t size, int fd,
                                  struct line_reader **reader)
{
    AUTO_FREE char *bytes = xmalloc(size + LIMIT_MEMBER + 1);
    memcpy(bytes, start, size);
    for (ssize_t got = 1; fd >= 0 && got && size <= LIMIT_MEMBER; size += got > 0 ? got : 0)
        if ((got = read(fd, bytes + size, LIMIT_MEMBER + 1 - size)) < 0 && errno != EINTR)
            return error_from_errno(errno, "cannot read it");
    AUTO_FREE char *text = xmalloc(2 * size);
    char *to = size > LIMIT_MEMBER ? NULL : convert_utf16((uint8_t *)bytes, size, text);
    if (!to)
        return error_create(ERROR_FORMAT,
                            "it is UTF-16, but malformed or over %d MiB; save it as UTF-8",
                            LIMIT_MEMBER >> 20);
    *reader = line_reader_create(text, (size_t)(to - text), -1);
    return NULL;
}

struct error *paste_create(const void *start, size_t size, int fd, struct paste **paste)
{
    struct line_reader *reader = NULL;
    if (size >= 2 && (!memcmp(start, "\xff\xfe", 2) || !memcmp(start, "\xfe\xff", 2)))
        TRY(decode_utf16(start, size, fd, &reader));
    *paste = NEW(struct paste);
    (*paste)->reader = reader ? reader : line_reader_create(start, size, fd);
    return NULL;
}

void paste_destroy(struct paste *paste)
{
    if (!paste)
        return;
    while (paste->taken < paste->ahead.count)
        free(paste->ahead.items[paste->taken++]);
    VECTOR_DEINIT(&paste->ahead);
    VECTOR_DEINIT(&paste->line);
    line_reader_destroy(paste->reader);
    free(paste);
}

struct spelling {
    const char *written, *meant; /* the latter is no longer */
};

/* By word processors and web pages. */
static const struct spelling look_alikes[] = {
    {"\ufeff", ""},  {"\u00a0", " "}, {"\u201c", "\""}, {"\u201d", "\""},
    {"&lt;", "<"},   {"&gt;", ">"},   {"&amp;", "&"},   {"&quot;", "\""},
    {"&#x27;", "'"}, {"&#39;", "'"},  {NULL, NULL},
};

/* syslog puts a whole message on one line. */
static const struct spelling syslog_escapes[] = {{"#012", "\r"}, {"#011", " "}, {NULL, NULL}};

static bool respell(const struct spelling *spellings, const char **at, char **to)
{
    while (spellings->written && !text_starts_with(*at, spellings->written))
        spellings++;
    if (!spellings->written)
        return false;
    *at += strlen(spellings->written);
    *to = mempcpy(*to, spellings->meant, strlen(spellings->meant));
    return true;
}

static void drop_log_prefix(char *line)
{
    const char *at = log_prefix_skip(line);
    if (at == line)
        return;
    while (*at)
        if (*at != '#' || !respell(syslog_escapes, &at, &line))
            *line++ = *at++;
    *line = '\0';
}

/* Drops byte order marks and gdb's colours, and puts plain characters for their look-alikes. */
static void tidy(char *line)
{
    char *to = line;
    for (const char *at = line; *at;) {
        if ((*at == '&' || (unsigned char)*at >= 0x80) && respell(look_alikes, &at, &to))
            continue;
        if (at[0] == '\033' && at[1] == '[') {
            at += 2 + strspn(at + 2, "0123456789;?");
            at += isalpha((unsigned char)*at) != 0;
        } else if (*at == ' ' && text_starts_with(at, " \xe2\x80\x93 ")) {
            to = mempcpy(to, " -", 2);
            at += 4;
        } else {
            *to++ = *at == '\t' ? ' ' : *at;
            at++;
        }
    }
    *to = '\0';
}

static void add_lines(struct paste *paste, const struct line *line)
{
    AUTO_FREE char *text = xstrndup(line->text, strnlen(line->text, line->size));
    tidy(text);
    paste->unfinished = !line->finished && !text_ends_with(text, "\r");
    drop_log_prefix(text);
    char *rest = text;
    do
        VECTOR_PUSH(&paste->ahead, xstrdup(strsep(&rest, "\r")));
    while (rest && *(rest += strspn(rest, "\r")));
}

static struct error *read_ahead(struct paste *paste)
{
    paste->ahead.count = paste->taken = 0;
    for (size_t bytes = 0;
         !paste->ended && paste->ahead.count < LINES_AHEAD && bytes < LIMIT_LINE;) {
        struct line line;
        TRY(line_reader_next(paste->reader, &line));
        paste->ended = !line.text;
        if (line.text)
            add_lines(paste, &line);
        bytes += line.size;
    }
    return NULL;
}

static bool is_numbered(const char *line)
{
    line += strspn(line, " ");
    return line[0] == '#' && isdigit((unsigned char)line[1]);
}

static bool begins_anew(const char *line)
{
    return is_numbered(line) || text_starts_with(line, "Thread ") || text_starts_with(line, "TID ");
}

static size_t indentation(const char *line)
{
    return strspn(line, " ");
}

/* A terminal breaks all long frames at one column. gdb indents the rest, and mail is ragged. */
static size_t measure_width(const struct paste *paste)
{
    char *const *lines = paste->ahead.items;
    size_t width = 0, full = 0, ragged = 0;
    for (size_t i = 0; i < paste->ahead.count; i++)
        if (is_numbered(lines[i]) && strlen(lines[i]) > width)
            width = strlen(lines[i]);
    for (size_t i = 0; i + 1 < paste->ahead.count; i++) {
        const char *next = lines[i + 1];
        if (!is_numbered(lines[i]) || begins_anew(next) || !*next || indentation(next) > 1)
            continue;
        size_t length = strlen(lines[i]);
        full += length == width;
        ragged += length + 1 < width && length + RAGGED >= width;
    }
    return width >= NARROWEST && full >= 3 && full > 4 * ragged ? width : 0;
}

/* Returns whether one ended the line. */
static bool drop_pager_prompts(char *line)
{
    bool last = false;
    static const char *const prompts[] = {
        "--Type <RET> for more, q to quit, c to continue without paging--",
        "---Type <return> to continue, or q <return> to quit---",
        "--More--",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(prompts); i++) {
        char *prompt = strstr(line, prompts[i]);
        if (!prompt)
            continue;
        const char *rest = prompt + strlen(prompts[i]);
        if ((*rest == 'c' || *rest == 'q') && !islower((unsigned char)rest[1]))
            rest++;
        last |= !*rest;
        memmove(prompt, rest, strlen(rest) + 1);
    }
    return last;
}

/* Puts the next line, with those that a terminal or a pager broke off it, into `line`. */
static struct error *take_line(struct paste *paste, bool *found)
{
    paste->line.count = 0;
    *found = false;
    for (bool paged = false; paste->line.count < LIMIT_LINE;) {
        if (paste->taken == paste->ahead.count)
            TRY(read_ahead(paste));
        if (!paste->measured)
            paste->width = measure_width(paste);
        paste->measured = true;
        if (!paste->ahead.count)
            break;
        const char *next = paste->ahead.items[paste->taken];
        if (*found && begins_anew(next))
            break;
        AUTO_FREE char *piece = paste->ahead.items[paste->taken++];
        size_t length = strlen(piece);
        VECTOR_RESERVE(&paste->line, paste->line.count + length + 1);
        memcpy(paste->line.items + paste->line.count, piece, length + 1);
        paste->line.count += length;
        *found = true;
        if ((paged && !length) || (paste->width && length == paste->width))
            continue;
        /* gdb pages in the middle of a line too, even of a word. */
        paged = drop_pager_prompts(paste->line.items);
        paste->line.count = strlen(paste->line.items);
        if (!paged || indentation(paste->line.items) == paste->line.count)
            break;
    }
    return NULL;
}

struct error *paste_next(struct paste *paste, const char **line)
{
    for (*line = NULL; !*line;) {
        bool found;
        TRY(take_line(paste, &found));
        if (!found)
            break;
        char *text = paste->line.items;
        drop_pager_prompts(text);
        for (size_t end = strlen(text); end && text[end - 1] == ' ';)
            text[--end] = '\0';
        *line = *text ? text : NULL;
    }
    return NULL;
}

const char *paste_unfinished_line(const struct paste *paste)
{
    return paste->unfinished ? paste->line.items : NULL;
}

bool paste_is_torn(const struct paste *paste)
{
    return line_reader_end(paste->reader) != LINES_WHOLE;
}
