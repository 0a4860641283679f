/* Whatever the reader accepts must be fit for a report, and survive being written and read again.
 */
/* fuzz runs: 600 */
#include "aggregate/recording/recording.h"
#include "base/memory.h"
#include "tests/fuzz/reported.h"

#include <sys/mman.h>
#include <unistd.h>

/* Counts the events that it passes on to `next`, which may be NULL. */
struct event_count {
    struct sink sink;
    struct sink *next;
    uint64_t events, samples;
};

static struct error *count_event(struct sink *sink, const struct event *event)
{
    struct event_count *counter = CONTAINER_OF(sink, struct event_count, sink);
    counter->events++;
    if (event->type == EVENT_SHOT)
        counter->samples += event->shot->count;
    return counter->next ? counter->next->accept(counter->next, event) : NULL;
}

static void copy_and_read(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int copy = memfd_create("copy", 0);
    struct recording_writer *writer = recording_writer_create(copy, "copy");
    struct event_count first = {.sink.accept = count_event, .next = recording_writer_sink(writer)};
    error_destroy(recording_read_after(data, size, -1, "input", &first.sink));
    recording_writer_destroy(writer);
    if (!first.events)
        return;
    struct event_count second = {.sink.accept = count_event};
    lseek(copy, 0, SEEK_SET);
    if (recording_read(copy, "copy", &second.sink) || first.events != second.events ||
        first.samples != second.samples)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    copy_and_read(data, size);
    report_on(recording_read_after, data, size);
    return 0;
}
