/* Writes the source lines around those that a page names, if the user asked with --source. */
#pragma once

#include "aggregate/formats/format.h"
#include "aggregate/formats/html/id_table.h"

/* Writes "sources", or nothing. Call it once `ids` has all frames and places. */
void sources_write(const struct document *document, const struct format_style *style,
                   const struct id_table *ids, struct json_writer *writer);
