/* Whatever the reader accepts must be fit for a report, and survive being written and read again.
 */
/* fuzz runs: 600 */
#include "aggregate/recording/recording.h"
#include "aggregate/report/report.h"
#include "base/memory.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

/* Counts the events that it passes on to `next`, which may be NULL. */
struct counter {
    struct sink sink;
    struct sink *next;
    uint64_t events, samples;
};

static struct error *count_event(struct sink *sink, const struct event *event)
{
    struct counter *counter = CONTAINER_OF(sink, struct counter, sink);
    counter->events++;
    if (event->type == EVENT_SHOT)
        counter->samples += event->shot->count;
    return counter->next ? counter->next->accept(counter->next, event) : NULL;
}

static void copy_and_read(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int copy = memfd_create("copy", 0);
    struct recording_writer *writer = recording_writer_create(copy, "copy");
    struct counter first = {.sink.accept = count_event, .next = recording_writer_sink(writer)};
    error_destroy(recording_read_after(data, size, -1, "input", &first.sink));
    recording_writer_destroy(writer);
    if (!first.events)
        return;
    struct counter second = {.sink.accept = count_event};
    lseek(copy, 0, SEEK_SET);
    if (recording_read(copy, "copy", &second.sink) || first.events != second.events ||
        first.samples != second.samples)
        abort();
}

static void report_on(const uint8_t *data, size_t size)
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
    error_destroy(recording_read_after(data, size, -1, "input", report_sink(report)));
    FILE *out = fopen("/dev/null", "w");
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        report_write(report, formats[i], &(struct format_style){.columns = 80}, out);
    fclose(out);
    report_destroy(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    copy_and_read(data, size);
    report_on(data, size);
    return 0;
}
