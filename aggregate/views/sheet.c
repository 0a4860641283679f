#include "aggregate/views/sheet.h"

#include <string.h>

struct sheet *sheets_add(struct sheets *sheets, const char *key, const char *title,
                         const struct column *columns, size_t width)
{
    struct sheet *sheet = NEW(struct sheet);
    *sheet =
        (struct sheet){.key = key, .title = xstrdup(title), .columns = columns, .width = width};
    VECTOR_PUSH(sheets, sheet);
    return sheet;
}

static void row_destroy(struct row *row, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        if (row->cells[i].type == CELL_TEXT)
            free((void *)row->cells[i].text);
        else if (row->cells[i].type == CELL_COUNTS)
            free((void *)row->cells[i].counts.items);
    }
    sheets_deinit(&row->nested);
    free(row->heading);
    free(row);
}

static void sheet_destroy(struct sheet *sheet)
{
    VECTOR_FOR_EACH (row, &sheet->rows)
        row_destroy(*row, sheet->width);
    VECTOR_DEINIT(&sheet->rows);
    VECTOR_FOR_EACH (note, &sheet->notes)
        free(*note);
    VECTOR_DEINIT(&sheet->notes);
    free(sheet->title);
    free(sheet);
}

void sheets_deinit(struct sheets *sheets)
{
    VECTOR_FOR_EACH (sheet, sheets)
        sheet_destroy(*sheet);
    VECTOR_DEINIT(sheets);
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

struct row *sheet_add_row(struct sheet *sheet, const struct cell *cells, size_t count)
{
    struct row *row = xcalloc(1, sizeof *row + sheet->width * sizeof *cells);
    for (size_t i = 0; i < count && i < sheet->width; i++)
        row->cells[i] = cell_copy(cells[i]);
    VECTOR_PUSH(&sheet->rows, row);
    return row;
}

void sheet_add_note(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    VECTOR_PUSH(&sheet->notes, xvasprintf(format, arguments));
    va_end(arguments);
}

const struct sheet *sheets_find(const struct sheets *sheets, const char *key)
{
    VECTOR_FOR_EACH (sheet, sheets)
        if ((*sheet)->key && !strcmp((*sheet)->key, key))
            return *sheet;
    return NULL;
}

const struct cell *sheet_cell(const struct sheet *sheet, const struct row *row, const char *key)
{
    for (size_t i = 0; i < sheet->width; i++)
        if (sheet->columns[i].key && !strcmp(sheet->columns[i].key, key))
            return &row->cells[i];
    return NULL;
}
