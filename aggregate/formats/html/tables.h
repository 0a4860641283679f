/* Writes the views' tables for a page, which renders them all alike. */
#pragma once

#include "aggregate/formats/format.h"
#include "aggregate/formats/html/id_table.h"

/* Writes "views", and "changes" if the document compares two runs. */
void tables_write(const struct document *document, struct id_table *ids,
                  struct json_writer *writer);
