/* lldb's backtraces: "thread #2, name = 'x'", and "frame #0: 0x12 libc.so.6`poll + 5 at p.c:2". */
#include "aggregate/dumps/names.h"
#include "aggregate/dumps/tools.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define INLINED " [inlined]"

static bool drop_suffix(char *text, const char *suffix)
{
    bool found = text_ends_with(text, suffix);
    if (found)
        text[strlen(text) - strlen(suffix)] = '\0';
    return found;
}

static char *find_last(char *text, const char *word)
{
    char *last = NULL;
    while ((text = strstr(text, word)))
        last = text++;
    return last;
}

/* Takes the marks, the source line and the offset off the end. */
static void take_tail(struct printed_frame *frame, char *text)
{
    for (bool more = true; more;) {
        more = drop_suffix(text, INLINED);
        frame->flags |= more ? FRAME_INLINE : 0;
        more |= drop_suffix(text, " [opt]") || drop_suffix(text, " [artificial]");
    }
    char *at = find_last(text, " at ");
    if (at && printed_frame_set_source(frame, at + strlen(" at ")))
        *at = '\0';
    at = find_last(text, " + ");
    if (at && !at[strlen(" + ") + strspn(at + strlen(" + "), "0123456789")])
        *at = '\0';
}

/* With debug information, "(fd=3, ...)" stands in place of the parameters. */
static void take_name(struct printed_frame *frame, const char *name)
{
    if (text_starts_with(name, "___lldb_unnamed_symbol"))
        return;
    for (const char *at = name; at && *at; at = name_step(at)) {
        const char *word = at + 1;
        if (*at == '(')
            scan_text(&word, "(null)"); /* an argument without a name */
        while (*at == '(' && (isalnum((unsigned char)*word) || *word == '_'))
            word++;
        if (*at == '(' && *word == '=') {
            frame->arguments = xstrdup(at + 1);
            frame->function = xasprintf("%.*s()", (int)(at - name), name);
            return;
        }
    }
    frame->function =
        scan_text(&name, "symbol stub for: ") ? xasprintf("%s@plt", name) : xstrdup(name);
    frame->flags |= strcmp(name, "__restore_rt") ? 0 : FRAME_SIGNAL;
}

/* An inlined frame has its mark at the end, or is "OUTER [inlined] INNER". Returns that OUTER. */
static char *parse_frame(struct printed_frame *frame, const char *line)
{
    char *end;
    frame->address = strtoull(line, &end, 16);
    AUTO_FREE char *text = xstrdup(end + strspn(end, " "));
    char *name = strchr(text, '`');
    if (name)
        *name++ = '\0';
    frame->module = *text ? xstrdup(text) : NULL;
    if (!name)
        return NULL;
    take_tail(frame, name);
    char *inner = strstr(name, INLINED " ");
    frame->flags |= inner ? FRAME_INLINE : 0;
    take_name(frame, inner ? inner + strlen(INLINED " ") : name);
    return inner ? xstrndup(name, (size_t)(inner - name)) : NULL;
}

static struct error *take_heading(const struct lldb_state *state, struct builder *builder,
                                  int32_t number, const char *rest)
{
    struct dumped_thread thread = {.number = number, .listed = !state->not_listing};
    const char *tid = strstr(rest, "tid = "), *name = strstr(rest, ", name = '");
    if (tid && (!name || tid < name)) {
        unsigned long value = strtoul(tid + strlen("tid = "), NULL, 0);
        thread.tid = value <= INT32_MAX ? (int32_t)value : 0;
    }
    AUTO_FREE char *copy = name ? xstrdup(name + strlen(", name = '")) : NULL;
    char *end = copy ? strstr(copy, "', ") : NULL;
    end = end || !copy ? end : strrchr(copy, '\'');
    if (end)
        *end = '\0';
    thread.name = copy;
    TRY(builder_begin_thread(builder, thread));
    builder->needs_frames = true;
    builder->thread.pid = state->pid;
    return NULL;
}

/*
 * Some versions print a function that was inlined under the name of the one that
 * it is in, and without arguments. That name does not go with its line.
 */
static bool is_misnamed(const struct printed_frame *frame, const struct printed_frame *next,
                        const char *outer)
{
    if (!frame->file || !frame->function || frame->arguments || (frame->flags & FRAME_INLINE))
        return false;
    AUTO_FREE char *name = name_tidy(frame->function);
    AUTO_FREE char *next_name = name_tidy(outer ? outer : next->function ? next->function : "");
    return !strcmp(name, next_name) &&
           (outer || next->arguments || text_compare(frame->file, next->file));
}

static struct error *take_frame(struct lldb_state *state, struct builder *builder, uint32_t number,
                                const char *text)
{
    struct printed_frame frame = {.has_address = true, .marks_inline = true};
    AUTO_FREE char *outer = parse_frame(&frame, text);
    printed_frames *frames = &builder->frames;
    state->dropped = number > state->dropped ? state->dropped : 0;
    if (number && frames->count && is_misnamed(&frames->items[frames->count - 1], &frame, outer)) {
        printed_frame_deinit(&frames->items[--frames->count]);
        state->dropped++;
    }
    frame.number = number - state->dropped;
    struct error *error = builder_add_frame(builder, &frame);
    printed_frame_deinit(&frame);
    return error;
}

struct error *lldb_take_line(struct lldb_state *state, struct builder *builder, const char *line,
                             bool *taken)
{
    int32_t number;
    const char *at = line;
    *taken = true;
    if (scan_text(&at, "(lldb)")) {
        state->not_listing = !strstr(at, " all");
        return builder_end_thread(builder);
    }
    if (scan_text(&at, "Process ") && scan_number(&at, &number) &&
        (!strcmp(at, " stopped") || !strcmp(at, " resuming"))) {
        *state = (struct lldb_state){.not_listing = true, .pid = number};
        return builder_divide(builder);
    }
    at = line;
    scan_text(&at, "* ");
    if (scan_text(&at, "thread #") && scan_number(&at, &number) && (!*at || strchr(",:", *at)))
        return take_heading(state, builder, number, at);
    at = line;
    scan_text(&at, "* ");
    *taken = scan_text(&at, "frame #") && scan_number(&at, &number) && text_starts_with(at, ": 0x");
    return *taken ? take_frame(state, builder, (uint32_t)number, at + strlen(": ")) : NULL;
}
