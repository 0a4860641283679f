#include "aggregate/formats/html/tables.h"

#include "aggregate/formats/grid.h"
#include "aggregate/views/diff/stack_changes.h"

/* A page with more would be large, and no easier to read. */
#define MOST_ROWS 1000
#define MOST_NESTED_ROWS 100
#define MOST_ROWS_WITH_DETAILS 100

static const char *const type_names[] = {
    [CELL_TEXT] = "text",         [CELL_FLAG] = "flag",         [CELL_COUNT] = "count",
    [CELL_NUMBER] = "number",     [CELL_DURATION] = "duration", [CELL_ESTIMATE] = "estimate",
    [CELL_CATEGORY] = "category", [CELL_PLACE] = "place",       [CELL_STACK] = "stack",
    [CELL_COUNTS] = "counts",
};

static void put_cells(struct glossary *glossary, struct writer *writer, const char *key,
                      const struct row *row, size_t width)
{
    open_value(writer, key, '[');
    for (const struct cell *cell = row->cells; cell < row->cells + width; cell++) {
        open_value(writer, NULL, '{');
        if (cell->type == CELL_STACK)
            put_count(writer, type_names[cell->type], glossary_stack(glossary, cell->stack));
        else if (cell->type != CELL_NONE)
            put_cell(writer, type_names[cell->type], cell);
        close_value(writer, '}');
    }
    close_value(writer, ']');
}

static void put_columns(struct writer *writer, const struct sheet *sheet)
{
    open_value(writer, "columns", '[');
    for (size_t i = 0; i < sheet->width; i++) {
        open_value(writer, NULL, '{');
        put_text(writer, "key", sheet->columns[i].key);
        put_text(writer, "title", sheet->columns[i].title);
        put_flag(writer, "brief", sheet->columns[i].brief);
        close_value(writer, '}');
    }
    close_value(writer, ']');
}

static bool has_details(const struct sheet *sheet)
{
    VECTOR_FOR_EACH (row, &sheet->rows)
        VECTOR_FOR_EACH (nested, &(*row)->nested)
            if (grid_is_visible(*nested))
                return true;
    return false;
}

static void put_sheets(struct glossary *glossary, struct writer *writer,
                       const struct sheets *sheets, const struct sheet *parent);

static void put_sheet(struct glossary *glossary, struct writer *writer, const struct sheet *sheet,
                      const struct sheet *parent)
{
    size_t most = parent               ? MOST_NESTED_ROWS
                  : has_details(sheet) ? MOST_ROWS_WITH_DETAILS
                                       : MOST_ROWS;
    open_value(writer, NULL, '{');
    put_text(writer, "key", sheet->key);
    put_text(writer, "title", sheet->title);
    put_flag(writer, "branch", parent && parent->columns == sheet->columns);
    put_count(writer, "total", (int64_t)sheet->rows.count);
    put_columns(writer, sheet);
    open_value(writer, "rows", '[');
    for (size_t i = 0; i < sheet->rows.count && i < most; i++) {
        const struct row *row = sheet->rows.items[i];
        open_value(writer, NULL, '{');
        put_text(writer, "heading", row->heading);
        put_cells(glossary, writer, "cells", row, sheet->width);
        put_sheets(glossary, writer, &row->nested, sheet);
        close_value(writer, '}');
    }
    close_value(writer, ']');
    open_value(writer, "notes", '[');
    VECTOR_FOR_EACH (note, &sheet->notes)
        put_text(writer, NULL, *note);
    close_value(writer, ']');
    close_value(writer, '}');
}

static void put_sheets(struct glossary *glossary, struct writer *writer,
                       const struct sheets *sheets, const struct sheet *parent)
{
    open_value(writer, "sheets", '[');
    VECTOR_FOR_EACH (sheet, sheets)
        if (grid_is_visible(*sheet) || (parent && parent->columns == (*sheet)->columns))
            put_sheet(glossary, writer, *sheet, parent);
    close_value(writer, ']');
}

void tables_write(const struct document *document, struct glossary *glossary, struct writer *writer)
{
    open_value(writer, "views", '[');
    VECTOR_FOR_EACH (section, &document->sections) {
        open_value(writer, NULL, '{');
        put_text(writer, "name", section->view->name);
        put_sheets(glossary, writer, &section->sheets, NULL);
        close_value(writer, '}');
    }
    close_value(writer, ']');

    const struct sheet *changes = document_sheet(document, STACK_CHANGES_KEY);
    if (!changes)
        return;
    open_value(writer, "changes", '[');
    VECTOR_FOR_EACH (row, &changes->rows)
        put_cells(glossary, writer, NULL, *row, changes->width);
    close_value(writer, ']');
}
