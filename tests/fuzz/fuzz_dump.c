/* Whatever is read as a dump must be fit for a report, and make a recording that reads back. */
/* fuzz runs: 500 */
#include "aggregate/dumps/dump.h"
#include "aggregate/recording/recording.h"
#include "tests/fuzz/reported.h"

#include <sys/mman.h>
#include <unistd.h>

static struct error *ignore(struct sink *sink, const struct event *event)
{
    (void)sink, (void)event;
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int copy = memfd_create("copy", 0);
    struct recording_writer *writer = recording_writer_create(copy, "copy");
    error_destroy(dump_read_after(data, size, -1, "input", recording_writer_sink(writer)));
    bool found = recording_writer_size(writer);
    recording_writer_destroy(writer);
    if (!found)
        return 0;
    lseek(copy, 0, SEEK_SET);
    if (recording_read(copy, "copy", &(struct sink){ignore}))
        abort();
    /* A report takes a hundred times as long as the parser. */
    if (size % 256 == 1)
        report_on(dump_read_after, data, size);
    return 0;
}
