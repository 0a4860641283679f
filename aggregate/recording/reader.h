/* The reader's entry for a file that read_ahead.c has loaded. */
#pragma once

#include "aggregate/json/value.h"
#include "aggregate/recording/lines.h"
#include "base/sink.h"

/* As recording_read. Takes over `lines`; `scanned` is what value_scan_lines made of its text. */
MUST_CHECK struct error *reader_read_loaded(struct line_reader *lines, const struct value *scanned,
                                            const char *label, struct sink *sink);
