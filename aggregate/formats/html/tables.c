#include "aggregate/formats/html/tables.h"

#include "aggregate/formats/grid.h"
#include "aggregate/formats/json_cells.h"

#include <math.h>

struct pen {
    struct id_table *ids;
    struct json_writer *writer;
    const struct table_extent *extent;
};

static const char *const type_names[] = {
    [CELL_TEXT] = "text",         [CELL_FLAG] = "flag",         [CELL_COUNT] = "count",
    [CELL_NUMBER] = "number",     [CELL_DURATION] = "duration", [CELL_ESTIMATE] = "estimate",
    [CELL_CATEGORY] = "category", [CELL_PLACE] = "place",       [CELL_STACK] = "stack",
    [CELL_COUNTS] = "counts",     [CELL_BYTES] = "bytes",
};

/* Rounded by printf, as text is, so that the two never differ in the last digit. */
static void put_tenths(struct json_writer *writer, double number)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.1f", fmin(fmax(number, -1e15), 1e15));
    json_put_integer(writer, NULL, llround(10 * strtod(digits, NULL)));
}

void tables_write_cell(struct id_table *ids, struct json_writer *writer, const char *key,
                       const struct cell *cell)
{
    if (cell->type == CELL_NONE || (cell->type == CELL_NUMBER && !isfinite(cell->number))) {
        json_put_integer(writer, key, 0);
        return;
    }
    json_begin(writer, key, '[');
    json_put_integer(writer, NULL, id_table_text(ids, type_names[cell->type]));
    if (cell->type == CELL_ESTIMATE) {
        put_tenths(writer, 100 * cell->estimate.fraction);
        put_tenths(writer, 100 * cell->estimate.low);
        put_tenths(writer, 100 * cell->estimate.high);
        json_put_integer(writer, NULL, (int64_t)cell->estimate.samples);
    } else if (cell->type == CELL_NUMBER) {
        put_tenths(writer, cell->number);
    } else if (cell->type == CELL_PLACE) {
        json_put_integer(writer, NULL, id_table_place(ids, &cell->place));
        if (cell->place.line_share > 0)
            put_tenths(writer, 100 * cell->place.line_share);
    } else if (cell->type == CELL_CATEGORY) {
        json_put_integer(writer, NULL, id_table_text(ids, category_name(cell->category)));
        json_put_integer(writer, NULL, id_table_text(ids, cell->label));
    } else if (cell->type == CELL_TEXT) {
        json_put_integer(writer, NULL, id_table_text(ids, cell->text));
    } else if (cell->type == CELL_STACK) {
        json_put_integer(writer, NULL, id_table_stack(ids, cell->stack));
    } else {
        json_put_cell(writer, NULL, cell);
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

static void put_tables(const struct pen *pen, const char *key, const struct view_tables *tables,
                       const struct view_table *parent);

static void put_row(const struct pen *pen, const struct view_table *table, const struct row *row)
{
    json_begin(pen->writer, NULL, '[');
    json_put_integer(pen->writer, NULL, id_table_text(pen->ids, row->heading));
    put_tables(pen, NULL, &row->nested, table);
    for (size_t i = 0; i < table->width; i++) {
        bool read = table->columns[i].title || pen->extent->untitled_columns;
        tables_write_cell(pen->ids, pen->writer, NULL, read ? &row->cells[i] : &NO_CELL);
    }
    json_end(pen->writer, ']');
}

static void put_table(const struct pen *pen, const char *key, const struct view_table *table,
                      const struct view_table *parent)
{
    struct json_writer *writer = pen->writer;
    size_t most = parent               ? pen->extent->nested_rows
                  : has_details(table) ? pen->extent->rows_with_details
                                       : pen->extent->rows;
    json_begin(writer, key, '[');
    json_put_integer(writer, NULL, id_table_text(pen->ids, table->key));
    json_put_integer(writer, NULL, id_table_text(pen->ids, table->title));
    json_put_integer(writer, NULL, id_table_layout(pen->ids, table));
    json_put_integer(writer, NULL, parent && parent->columns == table->columns);
    json_put_integer(writer, NULL, (int64_t)table->rows.count);
    json_begin(writer, NULL, '[');
    VECTOR_FOR_EACH (note, &table->notes)
        json_put_integer(writer, NULL, id_table_text(pen->ids, *note));
    json_end(writer, ']');
    json_begin(writer, NULL, '[');
    for (size_t i = 0; i < table->rows.count && i < most; i++)
        put_row(pen, table, table->rows.items[i]);
    json_end(writer, ']');
    json_end(writer, ']');
}

static void put_tables(const struct pen *pen, const char *key, const struct view_tables *tables,
                       const struct view_table *parent)
{
    json_begin(pen->writer, key, '[');
    VECTOR_FOR_EACH (table, tables)
        if (grid_is_visible(*table) ||
            (parent && parent->columns == (*table)->columns && (*table)->rows.count))
            put_table(pen, NULL, *table, parent);
    json_end(pen->writer, ']');
}

void tables_write(struct id_table *ids, struct json_writer *writer, const char *key,
                  const struct view_tables *tables, const struct table_extent *extent)
{
    put_tables(&(struct pen){ids, writer, extent}, key, tables, NULL);
}

void tables_write_one(struct id_table *ids, struct json_writer *writer, const char *key,
                      const struct view_table *table, const struct table_extent *extent)
{
    put_table(&(struct pen){ids, writer, extent}, key, table, NULL);
}
