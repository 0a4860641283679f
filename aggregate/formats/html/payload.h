/* The data of an HTML report, as JSON. page/report.d.ts describes it. */
#pragma once

#include "aggregate/formats/format.h"

void payload_write(const struct document *document, FILE *out);
