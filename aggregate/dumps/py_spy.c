/* `py-spy dump`: 'Thread 12 (idle): "MainThread"', and "wait (threading.py:324)". */
#include "aggregate/dumps/tools.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

/* With --native, a compiled frame that has debug information is printed as a Python one is. */
static bool is_compiled(const char *function, const char *file)
{
    static const char *const suffixes[] = {".c", ".cc",  ".cpp", ".cxx", ".h",   ".hh",  ".hpp",
                                           ".s", ".tcc", ".inl", ".inc", ".cu",  ".cuh", ".rs",
                                           ".f", ".f90", ".go",  ".src", ".ipp", ".hxx"};
    const char *suffix = strrchr(text_base_name(file), '.');
    for (size_t i = 0; suffix && i < ARRAY_LENGTH(suffixes); i++)
        if (!strcasecmp(suffix, suffixes[i]))
            return true;
    return strstr(function, "::");
}

/* A local variable is "name: value". */
static bool parse_frame(struct printed_frame *frame, const char *line)
{
    const char *opening = NULL, *after_word = line + strcspn(line, ": ");
    for (const char *at = line; (at = strstr(at, " (")); at++)
        opening = at;
    if (!opening || !text_ends_with(line, ")") || text_starts_with(after_word, ": "))
        return false;
    AUTO_FREE char *place = xstrndup(opening + 2, strlen(opening + 2) - 1);
    if (text_starts_with(line, "0x"))
        frame->address = strtoull(line, NULL, 16);
    else
        frame->function = xstrndup(line, (size_t)(opening - line));
    if (!printed_frame_set_source(frame, place) && (text_ends_with(place, ".py") || *place == '<'))
        frame->file = xstrdup(place);
    if (frame->file && frame->function && !is_compiled(frame->function, frame->file)) {
        frame->language = LANGUAGE_PYTHON;
        /* It shortens paths to the part from their package on. Rules go by the module's. */
        frame->module = xasprintf("%s%s", strchr("/<", *frame->file) ? "" : ".../", frame->file);
    } else if (!frame->file && strcmp(place, "?") != 0) {
        frame->module = xstrdup(place);
    }
    return frame->file || (*place && !strchr(place, ' '));
}

/* Where it does not know the kernel's id, it gives the pthread_t, in hexadecimal. */
static bool parse_heading(const char *line, struct dumped_thread *thread, bool *idle,
                          const char **name)
{
    if (!scan_text(&line, "Thread "))
        return false;
    if (scan_text(&line, "0x"))
        line += strspn(line, "0123456789abcdefABCDEF");
    else if (!scan_number(&line, &thread->tid))
        return false;
    *idle = scan_text(&line, " (idle");
    if (!*idle && !scan_text(&line, " (active"))
        return false;
    *name = strchr(line, '"');
    return true;
}

/* "Process 12: python train.py" */
static struct error *take_process(struct builder *builder, int32_t pid, const char *command)
{
    TRY(builder_divide(builder));
    AUTO_FREE char *program = xstrndup(command, strcspn(command, " "));
    builder->shots.open.pid = pid;
    builder->shots.open.name =
        *program ? intern_pool_text(&builder->pool, text_base_name(program)) : NULL;
    return NULL;
}

struct error *py_spy_take_line(struct py_spy_state *state, struct builder *builder,
                               const char *line, size_t indent, bool *taken)
{
    const char *at = line, *quoted;
    struct dumped_thread thread = {.listed = true};
    int32_t pid;
    bool idle;
    *taken = true;
    if (scan_text(&at, "Process ") && scan_number(&at, &pid) && scan_text(&at, ": ")) {
        *state = (struct py_spy_state){0};
        return take_process(builder, pid, at);
    }
    if (parse_heading(line, &thread, &idle, &quoted)) {
        AUTO_FREE char *name = quoted ? xstrdup(quoted + 1) : NULL;
        if (name && text_ends_with(name, "\""))
            name[strlen(name) - 1] = '\0';
        thread.name = name;
        *state = (struct py_spy_state){true, SIZE_MAX, state->threads % INT16_MAX + 1};
        thread.number = state->threads + 1; /* after gdb's thread 1, a dump would end */
        TRY(builder_begin_thread(builder, thread));
        builder->needs_frames = true;
        builder->hint = (struct thread_hint){idle                    ? HINT_WAITS
                                             : strstr(line, "+gil)") ? HINT_RUNS
                                                                     : HINT_RUNS_NATIVE,
                                             .timed = true};
        return NULL;
    }
    state->in_thread &= builder->hint.state != HINT_NONE;
    struct printed_frame frame = {.number = (uint32_t)builder->frames.count};
    *taken = state->in_thread && indent <= state->indent && !frame_begins(line) &&
             parse_frame(&frame, line);
    if (*taken && state->indent == SIZE_MAX)
        state->indent = indent;
    /* Prose may follow the last frame. */
    state->in_thread &= indent >= state->indent || state->indent == SIZE_MAX;
    *taken &= state->in_thread;
    struct error *error = *taken ? builder_add_frame(builder, &frame) : NULL;
    printed_frame_deinit(&frame);
    return error;
}
