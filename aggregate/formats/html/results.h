/* Writes what one report says, be it of the whole run or of a range: `Report` in page/report.d.ts.
 */
#pragma once

#include "aggregate/formats/html/tables.h"

void results_write(const struct document *document, const struct table_extent *extent,
                   struct id_table *ids, struct json_writer *writer, const char *key);
