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

static void put_cells(struct id_table *ids, struct writer *writer, const char *key,
                      const struct row *row, size_t width)
{
    open_value(writer, key, '[');
    for (const struct cell *cell = row->cells; cell < row->cells + width; cell++) {
        open_value(writer, NULL, '{');
        if (cell->type == CELL_STACK)
            put_count(writer, type_names[cell->type], id_table_stack(ids, cell->stack));
        else if (cell->type != CELL_NONE)
            put_cell(writer, type_names[cell->type], cell);
        close_value(writer, '}');
    }
    close_value(writer, ']');
}

static void put_columns(struct writer *writer, const struct view_table *table)
{
    open_value(writer, "columns", '[');
    for (size_t i = 0; i < table->width; i++) {
        open_value(writer, NULL, '{');
        put_text(writer, "key", table->columns[i].key);
        put_text(writer, "title", table->columns[i].title);
        put_flag(writer, "brief", table->columns[i].brief);
        close_value(writer, '}');
    }
    close_value(writer, ']');
}

static bool has_details(const struct view_table *table)
{
    VECTOR_FOR_EACH (row, &table->rows)
        VECTOR_FOR_EACH (nested, &(*row)->nested)
            if (grid_is_visible(*nested))
                return true;
    return false;
}

static void put_tables(struct id_table *ids, struct writer *writer,
                       const struct view_tables *tables, const struct view_table *parent);

static void put_table(struct id_table *ids, struct writer *writer, const struct view_table *table,
                      const struct view_table *parent)
{
    size_t most = parent               ? MOST_NESTED_ROWS
                  : has_details(table) ? MOST_ROWS_WITH_DETAILS
                                       : MOST_ROWS;
    open_value(writer, NULL, '{');
    put_text(writer, "key", table->key);
    put_text(writer, "title", table->title);
    put_flag(writer, "branch", parent && parent->columns == table->columns);
    put_count(writer, "total", (int64_t)table->rows.count);
    put_columns(writer, table);
    open_value(writer, "rows", '[');
    for (size_t i = 0; i < table->rows.count && i < most; i++) {
        const struct row *row = table->rows.items[i];
        open_value(writer, NULL, '{');
        put_text(writer, "heading", row->heading);
        put_cells(ids, writer, "cells", row, table->width);
        put_tables(ids, writer, &row->nested, table);
        close_value(writer, '}');
    }
    close_value(writer, ']');
    open_value(writer, "notes", '[');
    VECTOR_FOR_EACH (note, &table->notes)
        put_text(writer, NULL, *note);
    close_value(writer, ']');
    close_value(writer, '}');
}

static void put_tables(struct id_table *ids, struct writer *writer,
                       const struct view_tables *tables, const struct view_table *parent)
{
    open_value(writer, "sheets", '[');
    VECTOR_FOR_EACH (table, tables)
        if (grid_is_visible(*table) || (parent && parent->columns == (*table)->columns))
            put_table(ids, writer, *table, parent);
    close_value(writer, ']');
}

void tables_write(const struct document *document, struct id_table *ids, struct writer *writer)
{
    open_value(writer, "views", '[');
    VECTOR_FOR_EACH (section, &document->sections) {
        open_value(writer, NULL, '{');
        put_text(writer, "name", section->view->name);
        put_tables(ids, writer, &section->tables, NULL);
        close_value(writer, '}');
    }
    close_value(writer, ']');

    const struct view_table *changes = document_table(document, STACK_CHANGES_KEY);
    if (!changes)
        return;
    open_value(writer, "changes", '[');
    VECTOR_FOR_EACH (row, &changes->rows)
        put_cells(ids, writer, NULL, *row, changes->width);
    close_value(writer, ']');
}
