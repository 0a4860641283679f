/* Writes the views' tables for a page, which renders them all alike. page/core/decode.js reads
 * them. */
#pragma once

#include "aggregate/formats/format.h"
#include "aggregate/formats/html/id_table.h"

/* How much of each table is written. The rows that are left out are counted. */
struct table_extent {
    size_t rows, rows_with_details, nested_rows;
    bool untitled_columns; /* which only the page's charts read */
};

/* An array. A table without a title is left out, so those that the page reads go one by one. */
void tables_write(struct id_table *ids, struct json_writer *writer, const char *key,
                  const struct view_tables *tables, const struct table_extent *extent);
void tables_write_one(struct id_table *ids, struct json_writer *writer, const char *key,
                      const struct view_table *table, const struct table_extent *extent);
void tables_write_cell(struct id_table *ids, struct json_writer *writer, const char *key,
                       const struct cell *cell);
