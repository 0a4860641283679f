#include "aggregate/formats/html/tables.h"

#include "aggregate/formats/grid.h"
#include "aggregate/formats/json_cells.h"
#include "aggregate/views/diff/stack_changes.h"

/* A page with more would be large, and no easier to read. */
#define MOST_ROWS 1000
#define MOST_NESTED_ROWS 100
#define MOST_ROWS_WITH_DETAILS 100

static const char *const type_names[] = {
    [CELL_TEXT] = "text",         [CELL_FLAG] = "flag",         [CELL_COUNT] = "count",
    [CELL_NUMBER] = "number",     [CELL_DURATION] = "duration", [CELL_ESTIMATE] = "estimate",
    [CELL_CATEGORY] = "category", [CELL_PLACE] = "place",       [CELL_STACK] = "stack",
    [CELL_COUNTS] = "counts",     [CELL_BYTES] = "bytes",
};

static void put_cells(struct id_table *ids, struct json_writer *writer, const char *key,
                      const struct row *row, size_t width)
{
    json_begin(writer, key, '[');
    for (const struct cell *cell = row->cells; cell < row->cells + width; cell++) {
        json_begin(writer, NULL, '{');
        if (cell->type == CELL_STACK)
            json_put_integer(writer, type_names[cell->type], id_table_stack(ids, cell->stack));
        else if (cell->type != CELL_NONE)
            json_put_cell(writer, type_names[cell->type], cell);
        json_end(writer, '}');
    }
    json_end(writer, ']');
}

static void put_columns(struct json_writer *writer, const struct view_table *table)
{
    json_begin(writer, "columns", '[');
    for (size_t i = 0; i < table->width; i++) {
        json_begin(writer, NULL, '{');
        json_put_text(writer, "key", table->columns[i].key);
        json_put_text(writer, "title", table->columns[i].title);
        json_put_bool(writer, "brief", table->columns[i].brief);
        json_end(writer, '}');
    }
    json_end(writer, ']');
}

static bool has_details(const struct view_table *table)
{
    VECTOR_FOR_EACH (row, &table->rows)
        VECTOR_FOR_EACH (nested, &(*row)->nested)
            if (grid_is_visible(*nested))
                return true;
    return false;
}

static void put_tables(struct id_table *ids, struct json_writer *writer,
                       const struct view_tables *tables, const struct view_table *parent);

static void put_table(struct id_table *ids, struct json_writer *writer,
                      const struct view_table *table, const struct view_table *parent)
{
    size_t most = parent               ? MOST_NESTED_ROWS
                  : has_details(table) ? MOST_ROWS_WITH_DETAILS
                                       : MOST_ROWS;
    json_begin(writer, NULL, '{');
    json_put_text(writer, "key", table->key);
    json_put_text(writer, "title", table->title);
    json_put_bool(writer, "branch", parent && parent->columns == table->columns);
    json_put_integer(writer, "total", (int64_t)table->rows.count);
    put_columns(writer, table);
    json_begin(writer, "rows", '[');
    for (size_t i = 0; i < table->rows.count && i < most; i++) {
        const struct row *row = table->rows.items[i];
        json_begin(writer, NULL, '{');
        json_put_text(writer, "heading", row->heading);
        put_cells(ids, writer, "cells", row, table->width);
        put_tables(ids, writer, &row->nested, table);
        json_end(writer, '}');
    }
    json_end(writer, ']');
    json_begin(writer, "notes", '[');
    VECTOR_FOR_EACH (note, &table->notes)
        json_put_text(writer, NULL, *note);
    json_end(writer, ']');
    json_end(writer, '}');
}

static void put_tables(struct id_table *ids, struct json_writer *writer,
                       const struct view_tables *tables, const struct view_table *parent)
{
    json_begin(writer, "tables", '[');
    VECTOR_FOR_EACH (table, tables)
        if (grid_is_visible(*table) || (parent && parent->columns == (*table)->columns))
            put_table(ids, writer, *table, parent);
    json_end(writer, ']');
}

void tables_write(const struct document *document, struct id_table *ids, struct json_writer *writer)
{
    json_begin(writer, "views", '[');
    VECTOR_FOR_EACH (section, &document->sections) {
        json_begin(writer, NULL, '{');
        json_put_text(writer, "name", section->view->name);
        put_tables(ids, writer, &section->tables, NULL);
        json_end(writer, '}');
    }
    json_end(writer, ']');

    const struct view_table *changes = document_table(document, STACK_CHANGES_KEY);
    if (!changes)
        return;
    json_begin(writer, "changes", '[');
    VECTOR_FOR_EACH (row, &changes->rows)
        put_cells(ids, writer, NULL, *row, changes->width);
    json_end(writer, ']');
}
