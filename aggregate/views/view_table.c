#include "aggregate/views/view_table.h"

#include <string.h>

struct view_table *view_tables_add(struct view_tables *tables, const char *key, const char *title,
                                   const struct column *columns, size_t width)
{
    struct view_table *table = NEW(struct view_table);
    *table = (struct view_table){
        .key = key, .title = xstrdup(title), .columns = columns, .width = width};
    VECTOR_PUSH(tables, table);
    return table;
}

static void row_destroy(struct row *row, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        if (row->cells[i].type == CELL_TEXT)
            free((void *)row->cells[i].text);
        else if (row->cells[i].type == CELL_COUNTS)
            free((void *)row->cells[i].counts.items);
    }
    view_tables_deinit(&row->nested);
    free(row->heading);
    free(row);
}

static void view_table_destroy(struct view_table *table)
{
    VECTOR_FOR_EACH (row, &table->rows)
        row_destroy(*row, table->width);
    VECTOR_DEINIT(&table->rows);
    VECTOR_FOR_EACH (note, &table->notes)
        free(*note);
    VECTOR_DEINIT(&table->notes);
    free(table->title);
    free(table);
}

void view_tables_deinit(struct view_tables *tables)
{
    VECTOR_FOR_EACH (table, tables)
        view_table_destroy(*table);
    VECTOR_DEINIT(tables);
}

static struct cell cell_copy(struct cell cell)
{
    if (cell.type == CELL_TEXT)
        return cell.text ? TEXT_CELL(xstrdup(cell.text)) : NO_CELL;
    if (cell.type == CELL_COUNTS) {
        size_t size = cell.counts.count * sizeof *cell.counts.items;
        cell.counts.items = size ? xmemdup(cell.counts.items, size) : NULL;
    }
    return cell;
}

struct row *view_table_add_row(struct view_table *table, const struct cell *cells, size_t count)
{
    struct row *row = xcalloc(1, sizeof *row + table->width * sizeof *cells);
    for (size_t i = 0; i < count && i < table->width; i++)
        row->cells[i] = cell_copy(cells[i]);
    VECTOR_PUSH(&table->rows, row);
    return row;
}

void view_table_add_note(struct view_table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    VECTOR_PUSH(&table->notes, xvasprintf(format, arguments));
    va_end(arguments);
}

const struct view_table *view_tables_find(const struct view_tables *tables, const char *key)
{
    VECTOR_FOR_EACH (table, tables)
        if ((*table)->key && !strcmp((*table)->key, key))
            return *table;
    return NULL;
}

const struct cell *view_table_cell(const struct view_table *table, const struct row *row,
                                   const char *key)
{
    for (size_t i = 0; i < table->width; i++)
        if (table->columns[i].key && !strcmp(table->columns[i].key, key))
            return &row->cells[i];
    return NULL;
}
