/*
 * CSV as in RFC 4180, which allows one header and one width: so the rows of all tables share the
 * union of their columns, and each row says which table it is of. See docs/reports.md.
 */
#include "aggregate/formats/format.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* It goes over the tables twice: first, without `out`, only to learn the columns. */
struct writer {
    FILE *out;
    struct table fields; /* column name -> the current row's value, allocated, or NULL */
    int64_t rows;
    const char *filters;
};

/* Takes over `value`. `part` may be NULL. */
static void set(struct writer *writer, const char *name, const char *part, char *value)
{
    char column[128];
    snprintf(column, sizeof column, "%s%s%s", name, part ? "_" : "", part ? part : "");
    char **field = table_get(&writer->fields, column, strlen(column), sizeof *field, NULL);
    free(*field);
    *field = value;
}

static char *count_field(int64_t count)
{
    return xasprintf("%" PRId64, count);
}

static char *number_field(double number)
{
    char *digits = isfinite(number) ? xasprintf("%.10g", number) : xstrdup("");
    /* The live view sets the locale, whose decimal point may be a comma. */
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    return digits;
}

static bool looks_like_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text && strchr("=+-@\t\r", *text);
}

/*
 * A spreadsheet runs a formula even if it is quoted, but not after an apostrophe. In many locales
 * it also begins a cell at each semicolon.
 */
static char *text_field(const char *text)
{
    if (!text)
        return NULL;
    char *field = xmalloc(3 * strlen(text) + sizeof "\"\""), *at = field;
    bool quoted = strpbrk(text, ",\";\r\n");
    if (quoted)
        *at++ = '"';
    for (const char *c = text; *c; c++) {
        if ((c == text || c[-1] == ';') && looks_like_formula(c))
            *at++ = '\'';
        if (*c == '"')
            *at++ = '"';
        *at++ = *c;
    }
    if (quoted)
        *at++ = '"';
    *at = 0;
    return field;
}

/* For a stack or counts. */
static char *list_field(const struct cell *cell)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        memory_exhausted();
    for (size_t i = 0; cell->type == CELL_COUNTS && i < cell->counts.count; i++)
        fprintf(out, "%s%" PRId64, i ? " " : "", cell->counts.items[i]);
    for (uint32_t i = 0; cell->type == CELL_STACK && cell->stack && i < cell->stack->depth; i++) {
        const struct frame *frame = cell->stack->frames[i];
        fprintf(out, "%s%s", i ? " < " : "", frame->function);
        if (frame->file && frame->line)
            fprintf(out, " (%s:%u)", text_base_name(frame->file), frame->line);
    }
    if (fclose(out))
        memory_exhausted();
    return text_field(text);
}

static void set_place(struct writer *writer, const char *name, const struct place *place)
{
    set(writer, name, "call", text_field(place->call));
    set(writer, name, "function", text_field(place->function));
    set(writer, name, "file", text_field(place->file));
    set(writer, name, "line", place->line ? count_field(place->line) : NULL);
    set(writer, name, "caller", text_field(place->caller));
    if (place->program)
        set(writer, name, "program", text_field(place->program));
}

static void set_cell(struct writer *writer, const char *name, const struct cell *cell)
{
    switch (cell->type) {
    case CELL_NONE:
        set(writer, name, NULL, NULL);
        break;
    case CELL_TEXT:
        set(writer, name, NULL, text_field(cell->text));
        break;
    case CELL_FLAG:
        set(writer, name, NULL, xstrdup(cell->flag ? "true" : "false"));
        break;
    case CELL_COUNT:
    case CELL_BYTES:
        set(writer, name, NULL, count_field(cell->count));
        break;
    case CELL_NUMBER:
    case CELL_DURATION:
        set(writer, name, NULL, number_field(cell->number));
        break;
    case CELL_ESTIMATE:
        set(writer, name, "fraction", number_field(cell->estimate.fraction));
        set(writer, name, "low", number_field(cell->estimate.low));
        set(writer, name, "high", number_field(cell->estimate.high));
        break;
    case CELL_CATEGORY:
        set(writer, name, NULL, xstrdup(category_name(cell->category)));
        break;
    case CELL_PLACE:
        set_place(writer, name, &cell->place);
        break;
    case CELL_STACK:
    case CELL_COUNTS:
        set(writer, name, NULL, list_field(cell));
        break;
    }
}

static void put_line(const struct writer *writer, bool header)
{
    const char *separator = "";
    for (char **field = table_first(&writer->fields); field; field = table_next(field)) {
        const char *text = header ? table_key(field) : *field;
        if (writer->out)
            fprintf(writer->out, "%s%s", separator, text ? text : "");
        separator = ",";
        free(*field);
        *field = NULL;
    }
    if (writer->out)
        fputs("\r\n", writer->out);
}

/* Returns the row's number, which counts from 1. `parent` is 0 for none. */
static int64_t end_row(struct writer *writer, const char *table_name, int64_t parent)
{
    set(writer, "table", NULL, xstrdup(table_name));
    set(writer, "row", NULL, count_field(++writer->rows));
    set(writer, "parent_row", NULL, parent ? count_field(parent) : NULL);
    if (writer->filters)
        set(writer, "filters", NULL, text_field(writer->filters));
    put_line(writer, false);
    return writer->rows;
}

static void set_column(struct writer *writer, const struct column *column, const struct cell *cell)
{
    if (!column->key)
        return;
    AUTO_FREE char *grouped = column->group ? xasprintf("%s_%s", column->group, column->key) : NULL;
    set_cell(writer, grouped ? grouped : column->key, cell);
}

/* A column takes its shape from its first value, and keeps its place even if it has none. */
static void learn_columns(struct writer *writer, const struct view_table *table)
{
    for (size_t i = 0; i < table->width; i++) {
        struct cell first = NO_CELL;
        for (size_t r = 0; r < table->rows.count && first.type == CELL_NONE; r++)
            first = table->rows.items[r]->cells[i];
        set_column(writer, &table->columns[i], &first);
    }
    put_line(writer, false);
}

static void put_table(struct writer *writer, const struct view_table *table, const char *table_name,
                      int64_t parent)
{
    if (!writer->out)
        learn_columns(writer, table);
    VECTOR_FOR_EACH (row, &table->rows) {
        for (size_t i = 0; i < table->width; i++)
            if ((*row)->cells[i].type != CELL_NONE)
                set_column(writer, &table->columns[i], &(*row)->cells[i]);
        int64_t number = end_row(writer, table_name, parent);
        VECTOR_FOR_EACH (nested, &(*row)->nested) {
            if (!(*nested)->key)
                continue;
            AUTO_FREE char *inner = xasprintf("%s.%s", table_name, (*nested)->key);
            put_table(writer, *nested, (*nested)->columns == table->columns ? table_name : inner,
                      number);
        }
    }
}

static void put_document(struct writer *writer, const struct document *document)
{
    const struct selection *asked = document->analysis->options.asked;
    writer->rows = 0;
    VECTOR_FOR_EACH (finding, &document->findings) {
        if (finding->alarm) {
            set_cell(writer, "alarm", &TEXT_CELL(finding->text));
            end_row(writer, "alarms", 0);
        }
    }
    if (asked) {
        set_cell(writer, "category", &CATEGORY_CELL(asked->category));
        set_cell(writer, "kind", &TEXT_CELL(asked->kind));
        set_cell(writer, "share", &ESTIMATE_CELL(analysis_asked(document->analysis)));
        end_row(writer, "fraction", 0);
        return;
    }
    VECTOR_FOR_EACH (section, &document->sections)
        VECTOR_FOR_EACH (table, &section->tables)
            if (section->shown && (*table)->key)
                put_table(writer, *table, (*table)->key, 0);
}

static void write_csv(const struct document *document,
                      const struct format_style *style __attribute__((unused)), FILE *out)
{
    AUTO_FREE char *filters = filter_text(document->analysis->options.filter);
    struct writer writer = {0};
    end_row(&writer, "", 0); /* so that its columns come first */
    put_document(&writer, document);
    if (filters)
        set(&writer, "filters", NULL, NULL);
    writer.filters = filters;
    writer.out = out;
    put_line(&writer, true);
    put_document(&writer, document);
    table_deinit(&writer.fields);
}

const struct format csv_format = {
    .name = "csv",
    .suffix = ".csv",
    .shows_views = true,
    .only_tables = true,
    .write = write_csv,
};
