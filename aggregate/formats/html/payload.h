/*
 * The data of an HTML report: JSON, a zero byte, and the columns of columns.h.
 * page/report.d.ts describes it.
 */
#pragma once

#include "aggregate/formats/format.h"

void payload_write(const struct document *document, FILE *out);
