#include "aggregate/dumps/syntax.h"

#include "aggregate/dumps/names.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define SIGNAL_FRAME "<signal handler called>"

bool scan_text(const char **at, const char *prefix)
{
    bool found = text_starts_with(*at, prefix);
    *at += found ? strlen(prefix) : 0;
    return found;
}

bool scan_number(const char **at, int32_t *number)
{
    char *end;
    unsigned long value = strtoul(*at, &end, 10);
    if (!isdigit((unsigned char)**at) || value > INT32_MAX)
        return false;
    *number = (int32_t)value;
    *at = end;
    return true;
}

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " ");
}

bool frame_begins(const char *line)
{
    int32_t number;
    return scan_text(&line, "#") && scan_number(&line, &number) && (*line == ' ' || !*line);
}

/* Steps over a string, a character such as '(', or one byte. */
static const char *skip_literal(const char *at)
{
    if (*at == '\'' && at[1] == '\\' && at[2] && at[3] == '\'')
        return at + 4;
    if (*at == '\'' && at[1] && at[2] == '\'')
        return at + 3;
    if (*at++ != '"')
        return at;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at + (*at != '\0');
}

static const char *find_closing(const char *at)
{
    for (size_t depth = 0; *at; at = skip_literal(at)) {
        depth += *at == '(';
        if (*at == ')' && !--depth)
            return at;
    }
    return NULL;
}

/* gdb puts a space before the arguments, and none before the parameters within a name. */
static const char *find_arguments(const char *name)
{
    for (const char *at = name; at && *at; at = name_step(at)) {
        if (text_starts_with(at, "decltype ("))
            at += strlen("decltype ");
        else if (text_starts_with(at, " (") && at[2] != '*' && !text_starts_with(at, " (anonymous"))
            return at + 1;
    }
    return NULL;
}

/* FILE:LINE. Returns what follows it, or NULL. */
static const char *take_source(struct printed_frame *frame, const char *text)
{
    for (const char *colon = text; (colon = strchr(colon, ':')); colon++) {
        const char *end = colon + 1;
        int32_t line;
        if (colon > text && scan_number(&end, &line)) {
            frame->file = xstrndup(text, (size_t)(colon - text));
            frame->line = (uint32_t)line;
            return end;
        }
    }
    return NULL;
}

bool printed_frame_set_source(struct printed_frame *frame, const char *text)
{
    struct printed_frame found = {0};
    const char *rest = frame->file ? NULL : take_source(&found, text);
    bool whole = rest && !rest[strspn(rest, ":0123456789")];
    if (whole) {
        frame->file = found.file;
        frame->line = found.line;
    } else {
        free(found.file);
    }
    return whole;
}

/* quickstack puts "from" before a source line too. */
static void take_place(struct printed_frame *frame, const char *at)
{
    if (scan_text(&at, " at ")) {
        at = take_source(frame, at);
        frame->whole = at;
    }
    if (at && scan_text(&at, " from "))
        frame->module = printed_frame_set_source(frame, at) ? NULL : xstrdup(at);
    else if (at && (!strcmp(at, " at") || !strcmp(at, " from")))
        frame->whole = false;
}

/* Such as "#2 is odd (I think)". */
static bool is_prose(const char *name, const char *arguments)
{
    const char *sign = name + strcspn(name, " :<(");
    return *sign == ' ' && sign + 1 < arguments &&
           !memmem(name, (size_t)(arguments - name), "operator", strlen("operator")) &&
           !memchr(name, '<', (size_t)(arguments - name));
}

/* pt-eustack-resolver's "NAME at FILE:LINE" or "NAME from MODULE", which has no arguments. */
static bool parse_resolved(struct printed_frame *frame, const char *name)
{
    const char *end = name;
    while (end && *end && !text_starts_with(end, " at ") && !text_starts_with(end, " from ") &&
           strcmp(end, " from") != 0 && !text_starts_with(end, " inlined at "))
        end = name_step(end);
    if (!end || !*end || !frame->has_address)
        return false;
    if (!text_starts_with(name, "??"))
        frame->function = xstrndup(name, (size_t)(end - name));
    /* "INNER inlined at CALL in OUTER at FILE:LINE": the line is the inner function's. */
    const char *last = end;
    for (const char *at = end; (at = strstr(at, " at ")); at++)
        last = at;
    take_place(frame, text_starts_with(end, " inlined at ") ? last : end);
    return frame->whole = true;
}

static bool parse_gdb(struct printed_frame *frame, const char *at)
{
    frame->by_gdb = true;
    if (*at == '<' && (text_starts_with(at, SIGNAL_FRAME) ||
                       text_starts_with(at, "<function called from gdb>"))) {
        frame->function = xstrndup(at, strcspn(at, ">") + 1);
        frame->flags = FRAME_SIGNAL;
        return frame->whole = true;
    }
    const char *opening = find_arguments(at);
    if (!opening)
        return parse_resolved(frame, at);
    if (!text_starts_with(at, "?? "))
        frame->function = xstrndup(at, (size_t)(opening - 1 - at));
    const char *closing = find_closing(opening);
    if (closing) {
        frame->arguments = xstrndup(opening + 1, (size_t)(closing - opening - 1));
        frame->whole = true;
        take_place(frame, closing + 1);
    }
    return frame->has_address ||
           (!is_prose(at, opening) &&
            (frame->file || frame->module || opening[1] == ')' || strchr(opening, '=')));
}

/* "NAME (MODULE + 0xOFFSET)", or before systemd 244 "NAME (MODULE)". */
static bool parse_coredumpctl(struct printed_frame *frame, const char *at)
{
    const char *opening = strrchr(at, '(');
    if (!opening || opening < at + 2 || opening[-1] != ' ' || !text_ends_with(at, ")") ||
        strchr(opening, ')')[1] || strstr(at, " - "))
        return false;
    const char *plus = strstr(opening, " + 0x"), *name = skip_spaces(at);
    const char *end = plus ? plus : opening + strlen(opening) - 1;
    if (name < opening && !text_starts_with(name, "n/a "))
        frame->function = xstrndup(name, (size_t)(opening - 1 - name));
    if (!text_starts_with(opening, "(n/a")) {
        frame->module = xstrndup(opening + 1, (size_t)(end - opening - 1));
        frame->offset = plus ? strtoull(plus + strlen(" + "), NULL, 16) : 0;
    }
    return frame->whole = true;
}

/* Where line breaks were lost, the source that belongs beneath a frame follows it. */
static char *take_joined_source(struct printed_frame *frame, const char *text)
{
    char *rest = xstrdup(text), *word = strrchr(rest, ' ');
    if (word && strpbrk(word, "./") && printed_frame_set_source(frame, word + 1))
        for (*word = '\0'; word > rest && word[-1] == ' ';)
            *--word = '\0';
    return rest;
}

static bool parse_eu_stack(struct printed_frame *frame, const char *text)
{
    AUTO_FREE char *rest = take_joined_source(frame, text);
    const char *at = rest;
    if (text_starts_with(at, " - 1 ") || !strcmp(at, " - 1")) /* -a marks return addresses so */
        at += strlen(" - 1");
    const char *end = at;
    while (end && *end && !text_starts_with(end, " - ") && strcmp(end, " -") != 0)
        end = name_step(end);
    if (!end)
        return false;
    at = skip_spaces(at);
    if (at < end && !text_starts_with(at, "??"))
        frame->function = xstrndup(at, (size_t)(end - at));
    if (scan_text(&end, " - "))
        frame->module = xstrdup(end);
    frame->whole = frame->module || !*end;
    return true;
}

bool printed_frame_init(struct printed_frame *frame, const char *text)
{
    *frame = (struct printed_frame){0};
    int32_t number;
    if (!scan_text(&text, "#") || !scan_number(&text, &number))
        return false;
    frame->number = (uint32_t)number;
    text = skip_spaces(text);
    if (!text_starts_with(text, "0x"))
        return parse_gdb(frame, text);
    char *end;
    frame->address = strtoull(text, &end, 16);
    frame->has_address = true;
    text = end;
    if (*text && *text != ' ')
        return false;
    const char *word = skip_spaces(text);
    if (scan_text(&word, "in ") || !strcmp(word, "in"))
        return parse_gdb(frame, skip_spaces(word));
    return parse_coredumpctl(frame, text) || parse_eu_stack(frame, text);
}

void printed_frame_deinit(struct printed_frame *frame)
{
    free(frame->function);
    free(frame->arguments);
    free(frame->module);
    free(frame->file);
}

/* A line such as "at = 3" is a variable, in `bt full`, and "at least twice" is prose. */
static bool is_place(const char *line)
{
    if (scan_text(&line, "at "))
        return *line != '=' && text_matches("*:*", line) &&
               isdigit((unsigned char)strrchr(line, ':')[1]);
    if (scan_text(&line, "from "))
        return memchr(line, '/', strcspn(line, " ")) || strstr(line, ".so");
    return !strcmp(line, "at") || !strcmp(line, "from");
}

bool frame_goes_on(const char *text, const char *line)
{
    struct printed_frame frame;
    printed_frame_init(&frame, text);
    bool more = !frame.whole;
    if (frame.by_gdb)
        more |= !frame.file && !frame.module && is_place(line);
    else if (!frame.module)
        more |= text_starts_with(line, "- ") || text_starts_with(line, "in ") ||
                !strcmp(line, "-") || !strcmp(line, "const") ||
                text_starts_with(line, "const - ") || (*line == '(' && !strchr(text, '(')) ||
                (strstr(line, "::") && (!frame.function || !strchr(frame.function, '(')));
    printed_frame_deinit(&frame);
    return more;
}

void printed_frame_add_source(struct printed_frame *frame, const char *line)
{
    if (!frame->by_gdb && !strstr(line, ": ") && strcspn(line, "./") < strcspn(line, ":"))
        printed_frame_set_source(frame, line);
}

const char *printed_frame_argument(const struct printed_frame *frame, const char *name)
{
    const char *value = NULL;
    for (const char *at = frame->arguments; at && *at; at = skip_literal(at)) {
        const char *rest = at;
        if ((at != frame->arguments && at[-1] != ' ' && at[-1] != '=') || !scan_text(&rest, name))
            continue;
        if (scan_text(&rest, "@entry=") && *rest != '<')
            return rest;
        if (!value && scan_text(&rest, "="))
            value = rest;
    }
    return value;
}

static bool scan_selection(const char **at)
{
    return scan_text(at, "[Switching to thread ") || scan_text(at, "[Current thread is ");
}

static bool scan_gdb_thread(const char **at, struct heading *heading)
{
    heading->selected = scan_selection(at);
    if ((!heading->selected && !scan_text(at, "Thread ")) || !scan_number(at, &heading->number))
        return false;
    if (scan_text(at, ".")) {
        heading->inferior = heading->number;
        if (!scan_number(at, &heading->number))
            return false;
    }
    return scan_text(at, " (");
}

bool heading_begins(const char *line)
{
    struct heading heading;
    if (scan_text(&line, "TID "))
        return scan_number(&line, &heading.tid) && !strcmp(line, ":");
    return scan_gdb_thread(&line, &heading) &&
           (text_starts_with(line, "Thread") || text_starts_with(line, "LWP") ||
            text_starts_with(line, "process"));
}

/* Thread 2 (Thread 0x7f0 (LWP 12) "name"):, (LWP 12):, (process 12): or (Thread 11.12): */
bool heading_parse(const char *text, struct heading *heading)
{
    *heading = (struct heading){0};
    if (scan_text(&text, "TID "))
        return scan_number(&text, &heading->tid);
    if (!scan_gdb_thread(&text, heading) || !text_ends_with(text, heading->selected ? ")]" : "):"))
        return false;
    /* gdb does not escape the quotes within a name. */
    const char *opening = strchr(text, '"'), *closing = strrchr(text, '"');
    if (opening != closing)
        heading->name = xstrndup(opening + 1, (size_t)(closing - opening - 1));
    AUTO_FREE char *head = xstrndup(text, strcspn(text, "\""));
    const char *id = strstr(head, "LWP ");
    id = id ? id : head;
    int32_t pid;
    if (scan_text(&id, "LWP ") || scan_text(&id, "process ") ||
        (scan_text(&id, "Thread ") && scan_number(&id, &pid) && scan_text(&id, ".")))
        scan_number(&id, &heading->tid);
    return true;
}
