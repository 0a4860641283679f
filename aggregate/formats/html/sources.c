#include "aggregate/formats/html/sources.h"

#include "aggregate/formats/html/source_file.h"
#include "aggregate/views/fit.h"
#include "aggregate/views/history/history.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define CONTEXT 5 /* lines on either side */
#define LONGEST_LINE 200
#define TAB_WIDTH 4
#define MOST_BYTES (2 << 20) /* of text in one page */

struct named_file {
    const char *name;
    VECTOR(const struct frame *) frames;
    double seconds;
    int64_t loaded_unix_ns; /* when it was compiled or run, at the latest; 0 if unknown */
    bool undated;           /* in some program that has it */
};

static struct named_file *file_of(struct table *files, const struct frame *frame)
{
    return table_get(files, &frame->file, sizeof frame->file, sizeof(struct named_file), NULL);
}

static void date_file(struct named_file *file, int64_t unix_ns)
{
    file->undated |= !unix_ns;
    if (unix_ns && (!file->loaded_unix_ns || unix_ns < file->loaded_unix_ns))
        file->loaded_unix_ns = unix_ns;
}

static void gather_files(struct table *files, const struct document *document,
                         const struct id_table *ids)
{
    TABLE_FOR_EACH (const struct frame, frame, &document->analysis->catalog.frames) {
        if (!id_table_has_line(ids, frame->file, frame->line))
            continue;
        struct named_file *file = file_of(files, frame);
        file->name = frame->file;
        VECTOR_PUSH(&file->frames, frame);
        if (frame->language == LANGUAGE_NATIVE)
            date_file(file, frame->module ? frame->module->modified_unix_ns : 0);
    }
    TABLE_FOR_EACH (const struct activity, activity, &document->data.history->activities) {
        for (uint32_t i = 0; activity->stack && i < activity->stack->depth; i++) {
            const struct frame *frame = activity->stack->frames[i];
            if (!id_table_has_line(ids, frame->file, frame->line))
                continue;
            struct named_file *file = file_of(files, frame);
            file->seconds += activity->seconds;
            if (frame->language != LANGUAGE_NATIVE)
                date_file(file, activity->started_unix_ns);
        }
    }
}

/* The last word of a name such as `ns::Queue::pop` or `Loader.fetch`; NULL of any other kind. */
static const char *plain_name(const char *function)
{
    const char *word = function;
    for (const char *at = function; *at; at++) {
        if (*at == ':' || *at == '.')
            word = at + 1;
        else if (!isalnum((unsigned char)*at) && *at != '_')
            return NULL;
    }
    /* Compilers make such names for Fortran, and for the parts of a function that they outline. */
    bool made_up = strstr(function, "_omp_") || strstr(function, "_MOD_") ||
                   !isalpha((unsigned char)*word) || text_ends_with(word, "_");
    return made_up ? NULL : word;
}

/* The number of the first line that has it, or SIZE_MAX. */
static size_t first_mention(struct table *known, const struct source_file *source, const char *word)
{
    bool added;
    size_t *line = table_get(known, word, strlen(word), sizeof *line, &added);
    for (size_t i = 0; added && !*line; i++)
        *line = i == source->lines.count                   ? SIZE_MAX
                : strcasestr(source->lines.items[i], word) ? i + 1
                                                           : 0;
    return *line;
}

/* Code is never on a blank line, and most functions are named above theirs: macros make a few. */
static bool fits_frames(const struct named_file *file, const struct source_file *source)
{
    struct table mentions = {0};
    size_t named = 0, found = 0;
    bool on_code = true;
    VECTOR_FOR_EACH (each, &file->frames) {
        const struct frame *frame = *each;
        const char *text =
            frame->line <= source->lines.count ? source->lines.items[frame->line - 1] : "";
        on_code &= text[strspn(text, " \t\r")] != 0;
        const char *word = plain_name(frame->function);
        named += word != NULL;
        found += word && first_mention(&mentions, source, word) <= frame->line;
    }
    table_deinit(&mentions);
    return on_code && 2 * found >= named;
}

static const char *mismatch(const struct named_file *file, const struct source_file *source,
                            const struct history *history)
{
    bool script = file->frames.items[0]->language != LANGUAGE_NATIVE;
    if (file->loaded_unix_ns && source->modified_unix_ns > file->loaded_unix_ns)
        return script ? "was modified after the program started, so its lines may have moved"
                      : "was modified after the program was built, so its lines may have moved";
    if (!file->loaded_unix_ns && source->modified_unix_ns > history->first_ns)
        return "was modified after the run began, so its lines may have moved";
    return fits_frames(file, source) ? NULL
                                     : "does not match the functions and lines that were sampled";
}

static const char *doubt_about(const struct named_file *file, const struct source_file *source)
{
    if (source->moved)
        return "was found at another path than the program names, and may be another version";
    return file->undated || !file->loaded_unix_ns
               ? "may be another version: the recording does not say how old the program is"
               : NULL;
}

static char *shown_line(const char *raw)
{
    char spaced[4 * LONGEST_LINE + TAB_WIDTH + 1];
    size_t length = 0;
    for (; *raw && *raw != '\r' && length < sizeof spaced - TAB_WIDTH - 1; raw++) {
        do
            spaced[length++] = isspace((unsigned char)*raw) ? ' ' : *raw;
        while (*raw == '\t' && length % TAB_WIDTH);
    }
    spaced[length] = 0;
    AUTO_FREE char *clean = text_clean(spaced);
    return fit_text(clean, LONGEST_LINE);
}

/* Returns the bytes that they take. */
static size_t put_lines(struct json_writer *writer, const struct named_file *file,
                        const struct source_file *source)
{
    size_t count = source->lines.count, size = 0;
    AUTO_FREE bool *wanted = xcalloc(count + 1, sizeof *wanted);
    VECTOR_FOR_EACH (frame, &file->frames) {
        size_t middle = (*frame)->line;
        for (size_t line = middle > CONTEXT ? middle - CONTEXT : 1;
             line <= middle + CONTEXT && line <= count; line++)
            wanted[line] = true;
    }
    json_begin(writer, "lines", '[');
    for (size_t line = 1; line <= count; line++) {
        if (!wanted[line])
            continue;
        AUTO_FREE char *text = shown_line(source->lines.items[line - 1]);
        json_begin(writer, NULL, '[');
        json_put_integer(writer, NULL, (int64_t)line);
        json_put_text(writer, NULL, text);
        json_end(writer, ']');
        size += strlen(text) + 1;
    }
    json_end(writer, ']');
    return size;
}

static int busiest_first(const void *left, const void *right)
{
    const struct named_file *a = left, *b = right;
    int order = time_compare(a->seconds, b->seconds);
    return order ? order : strcmp(a->name, b->name);
}

void sources_write(const struct document *document, const struct format_style *style,
                   const struct id_table *ids, struct json_writer *writer)
{
    if (!style->source_dir_count)
        return;
    VECTOR(char *) roots = {0};
    for (size_t i = 0; i < style->source_dir_count; i++) {
        char *root = realpath(style->source_dirs[i], NULL);
        if (root)
            VECTOR_PUSH(&roots, root);
    }
    struct table files = {0};
    VECTOR(struct named_file) ranked = {0};
    gather_files(&files, document, ids);
    TABLE_FOR_EACH (struct named_file, file, &files)
        if (file->frames.count)
            VECTOR_PUSH(&ranked, *file);
    VECTOR_SORT(&ranked, busiest_first);

    size_t size = 0;
    json_begin(writer, "sources", '[');
    VECTOR_FOR_EACH (file, &ranked) {
        struct source_file source = {0};
        const char *problem =
            size > MOST_BYTES
                ? "did not fit: busier files fill the 2 MiB that a page has for source"
                : source_file_init(&source, file->name, roots.items, roots.count);
        problem = problem ? problem : mismatch(file, &source, document->data.history);
        json_begin(writer, NULL, '{');
        json_put_text(writer, "file", file->name);
        json_put_text(writer, "remark", problem ? problem : doubt_about(file, &source));
        if (!problem)
            size += put_lines(writer, file, &source);
        json_end(writer, '}');
        source_file_deinit(&source);
        VECTOR_DEINIT(&file->frames);
    }
    json_end(writer, ']');
    VECTOR_DEINIT(&ranked);
    table_deinit(&files);
    VECTOR_FOR_EACH (root, &roots)
        free(*root);
    VECTOR_DEINIT(&roots);
}
