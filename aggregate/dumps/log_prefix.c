#include "aggregate/dumps/log_prefix.h"

#include "aggregate/dumps/syntax.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"

/* In a shape, 9 is a digit, _ a digit or a space, a a letter, and ? any byte. */
static bool scan_shape(const char **at, const char *shape)
{
    const char *text = *at;
    for (; *shape; shape++, text++) {
        unsigned char byte = (unsigned char)*text;
        bool fits = *shape == '9'   ? isdigit(byte)
                    : *shape == '_' ? isdigit(byte) || byte == ' '
                    : *shape == 'a' ? isalpha(byte)
                    : *shape == '?' ? byte
                                    : *text == *shape;
        if (!fits)
            return false;
    }
    *at = text;
    return true;
}

static const char *skip_word(const char *at)
{
    at += strcspn(at, " ");
    return at + (*at == ' ');
}

/* Compose's "web-1  | ". */
static const char *skip_service(const char *line)
{
    const char *at = line + strspn(line, "abcdefghijklmnopqrstuvwxyz_-." DIGITS);
    const char *bar = at + strspn(at, " ");
    return at > line && bar > at && bar[0] == '|' && (bar[1] == ' ' || !bar[1]) ? skip_word(bar)
                                                                                : line;
}

/* "[  123.456789]", since the boot. */
static bool is_uptime(const char *at)
{
    if (!scan_text(&at, "["))
        return false;
    at += strspn(at, " " DIGITS);
    return scan_shape(&at, ".999999]");
}

/* "host program[12]: ". Without a pid it looks like "TID 12:" or "Backtrace stopped:". */
static const char *skip_sender(const char *line, bool needs_pid)
{
    const char *tag = skip_word(line), *end = tag + strcspn(tag, " ");
    bool found = *line != ' ' && end - tag >= 2 && end[-1] == ':' && (end[-2] == ']' || !needs_pid);
    return found ? skip_word(tag) : line;
}

const char *log_prefix_skip(const char *line)
{
    const char *at = line = skip_service(line);
    if (scan_shape(&at, "aaa _9 99:99:99"))
        return skip_sender(skip_word(at), false);
    if (is_uptime(at))
        return skip_sender(skip_word(strchr(at, ']')), true);
    scan_text(&at, "[");
    if (!scan_shape(&at, "9999-99-99?99:99:99"))
        return line;
    at = skip_word(at);
    if (scan_shape(&at, "stdaaa F"))
        return skip_word(at);
    return skip_sender(at, true);
}
