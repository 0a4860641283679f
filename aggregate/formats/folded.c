/* Folded stacks, as flame graph tools read them: root first, then a count of samples. */
#include "aggregate/formats/format.h"

#include <inttypes.h>
#include <string.h>

/* A semicolon, which Rust's array types have, would split the frame. */
static char *put_name(char *at, const char *name)
{
    for (name = *name ? name : "?"; *name; name++)
        *at++ = *name == ';' ? ':' : *name;
    return at;
}

static char *fold(const struct stack *stack)
{
    if (!stack)
        return xstrdup("[no stack]");
    size_t size = 0;
    for (uint32_t i = 0; i < stack->depth; i++)
        size += strlen(stack->frames[i]->function) + 2;
    char *line = xcalloc(size + 1, 1), *at = line;
    for (uint32_t i = stack->depth; i-- > 0;) {
        at = put_name(at, stack->frames[i]->function);
        *at++ = i ? ';' : '\0';
    }
    return line;
}

static void write_folded(const struct document *document,
                         const struct format_style *style __attribute__((unused)), FILE *out)
{
    const struct view_table *stacks = document_table(document, "stacks");
    struct table lines = {0};
    VECTOR_FOR_EACH (row, &stacks->rows) {
        AUTO_FREE char *line = fold(view_table_cell(stacks, *row, "frames")->stack);
        int64_t *samples = table_get(&lines, line, strlen(line), sizeof *samples, NULL);
        *samples += view_table_cell(stacks, *row, "samples")->count;
    }
    TABLE_FOR_EACH (int64_t, samples, &lines)
        fprintf(out, "%s %" PRId64 "\n", (const char *)table_key(samples), *samples);
    table_deinit(&lines);
}

const struct format folded_format = {
    .name = "folded",
    .suffix = ".folded",
    .needs = VIEW_LIST(&stacks_view),
    .write = write_folded,
};
