/*
 * The data of an HTML report: a line of JSON for each range, then one for all else, a zero byte,
 * and the columns of columns.h. page/report.d.ts describes it.
 */
#pragma once

#include "aggregate/formats/format.h"

void payload_write(const struct document *document, const struct format_style *style, FILE *out);
