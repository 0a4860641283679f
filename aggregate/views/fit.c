#include "aggregate/views/fit.h"

#include "base/text.h"

#include <string.h>

#define CUT_MARK "..."
#define SHORTEST_NAME 16
#define SHORTEST_CALL 24

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

size_t fit_width(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += starts_character(*text);
    return width;
}

/* The bytes in the first `width` characters. */
static size_t bytes_within(const char *text, size_t width)
{
    size_t length = 0, size = strlen(text);
    while (length < size && (!starts_character(text[length]) || width--))
        length++;
    return length;
}

static size_t less(size_t width, size_t taken)
{
    return width > taken ? width - taken : 0;
}

char *fit_text(const char *text, size_t width)
{
    if (fit_width(text) <= width)
        return xstrdup(text);
    return xasprintf("%.*s" CUT_MARK, (int)bytes_within(text, less(width, strlen(CUT_MARK))), text);
}

/* These brackets are no template's: operator<<, Rust's <T as Trait>, and Python's f.<lambda>. */
static char *without_templates(const char *name)
{
    size_t size = strlen(name);
    char *plain = xcalloc(size + 1, 1), *end = plain;
    unsigned depth = 0;
    for (const char *c = name; c < name + size; c++) {
        if (text_starts_with(c, "operator")) {
            size_t length = strlen("operator") + strspn(c + strlen("operator"), "<>=-");
            end = depth ? end : mempcpy(end, c, length);
            c += length - 1;
        } else if (*c == '<' && c > name && (depth || c[-1] != '.')) {
            if (!depth++)
                *end++ = '<';
        } else if (*c == '>' && depth && c[-1] != '-') {
            if (!--depth)
                *end++ = '>';
        } else if (!depth) {
            *end++ = *c;
        }
    }
    return plain;
}

/* Where the scope that ends at `end` begins: what stands before it, as in "io (Loop::run)", stays.
 */
static char *scope_start(const char *name, char *end)
{
    for (unsigned depth = 0; end > name; end--) {
        bool opens = strchr("(<{[", end[-1]);
        if (!depth && (opens || end[-1] == ' '))
            break;
        depth += (strchr(")>}]", end[-1]) != NULL) - opens;
    }
    return end;
}

char *fit_function(const char *name, size_t width)
{
    if (fit_width(name) <= width)
        return xstrdup(name);
    AUTO_FREE char *plain = without_templates(name);
    for (char *end; fit_width(plain) > width && (end = strstr(plain, "::"));)
        memmove(scope_start(plain, end), end + 2, strlen(end + 2) + 1);
    return fit_text(plain, width);
}

char *fit_source(const struct place *place)
{
    if (!place->file)
        return xstrdup("");
    const char *file = text_base_name(place->file);
    if (place->line && place->line_share > 0)
        return xasprintf(" (%.0f%% at %s:%u)", 100 * place->line_share, file, place->line);
    return place->line ? xasprintf(" (%s:%u)", file, place->line) : xasprintf(" (%s)", file);
}

static char *fit_place_in_program(const struct place *place, size_t width)
{
    struct place within = *place;
    within.program = NULL;
    AUTO_FREE char *program = fit_text(place->program, SHORTEST_NAME);
    AUTO_FREE char *rest = fit_place(&within, less(width, fit_width(program) + strlen(": ")));
    AUTO_FREE char *whole = xasprintf("%s: %s", program, rest);
    return fit_text(whole, width);
}

/* A library's long name gives way to the program's own line. */
static char *fit_call(const char *call, size_t width)
{
    if (!call)
        return xstrdup("");
    size_t room = less(width, strlen(" < "));
    AUTO_FREE char *fitted = fit_function(call, room > SHORTEST_CALL ? room : SHORTEST_CALL);
    return xasprintf("%s < ", fitted);
}

char *fit_place(const struct place *place, size_t width)
{
    if (place->program)
        return fit_place_in_program(place, width);
    const char *name = place->function ? place->function : "[no stack]";
    AUTO_FREE char *source = fit_source(place);
    AUTO_FREE char *plain = without_templates(name);
    size_t wanted = fit_width(plain), least = wanted < SHORTEST_NAME ? wanted : SHORTEST_NAME;
    AUTO_FREE char *call = fit_call(place->call, less(width, least + fit_width(source)));
    size_t room = less(width, fit_width(call));
    if (less(room, fit_width(source)) < least)
        *source = 0;
    room = less(room, fit_width(source));

    AUTO_FREE char *caller = place->caller ? without_templates(place->caller) : NULL;
    size_t caller_room = less(room, wanted + strlen(" < "));
    AUTO_FREE char *tail = NULL;
    if (caller && (caller_room >= fit_width(caller) || caller_room >= SHORTEST_NAME)) {
        AUTO_FREE char *fitted = fit_function(caller, caller_room);
        tail = xasprintf(" < %s", fitted);
    }
    AUTO_FREE char *function = fit_function(name, less(room, tail ? fit_width(tail) : 0));
    AUTO_FREE char *whole = xasprintf("%s%s%s%s", call, function, source, tail ? tail : "");
    return fit_text(whole, width);
}

/* A word longer than the line stays whole. */
static size_t line_length(const char *text, size_t width)
{
    size_t most = bytes_within(text, width);
    const char *newline = memchr(text, '\n', most);
    if (newline)
        return newline - text;
    if (!text[most] || text[most] == '\n' || text[most] == ' ')
        return most;
    const char *space = memrchr(text, ' ', most);
    return space ? (size_t)(space - text) : strcspn(text, " \n");
}

void fit_paragraph(const char *text, size_t indent, size_t hang, size_t width, FILE *out)
{
    for (size_t margin = indent; *text;) {
        size_t length = line_length(text, less(width, margin));
        fprintf(out, "%*s%.*s\n", (int)margin, "", (int)length, text);
        text += length;
        margin = indent + (*text == ' ' ? hang : 0);
        text += *text != 0;
    }
}
