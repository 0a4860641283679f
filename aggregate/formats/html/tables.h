/* Writes the views' sheets for a page, which renders them all alike. */
#pragma once

#include "aggregate/formats/format.h"
#include "aggregate/formats/html/glossary.h"

/* Writes "views", and "changes" if the document compares two runs. */
void tables_write(const struct document *document, struct glossary *glossary,
                  struct writer *writer);
