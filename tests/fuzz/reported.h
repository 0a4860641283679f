/* Takes what a reader makes of some bytes through every view. */
#pragma once

#include "aggregate/report/report.h"
#include "tests/fuzz/fuzz.h"

typedef struct error *file_reader(const void *start, size_t size, int fd, const char *label,
                                  struct sink *sink);

static inline void report_on(file_reader *reader, const uint8_t *data, size_t size)
{
    static const char *const names[] = {"text", "json", "folded", "csv"};
    const struct format *formats[ARRAY_LENGTH(names)];
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (format_by_name(names[i], &formats[i]))
            abort();
    }
    struct report *report;
    if (report_create(&(struct report_options){.views = "all", .confidence = 0.95}, formats,
                      ARRAY_LENGTH(formats), &report))
        abort();
    error_destroy(reader(data, size, -1, "input", report_sink(report)));
    FILE *out = fopen("/dev/null", "w");
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        report_write(report, formats[i], &(struct format_style){.columns = 80}, out);
    fclose(out);
    report_destroy(report);
}
