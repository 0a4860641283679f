/* Writes what a reader makes of some bytes as a recording, which must then read back. */
#pragma once

#include "aggregate/recording/recording.h"
#include "tests/fuzz/reported.h"

#include <sys/mman.h>
#include <unistd.h>

static inline struct error *ignore(struct sink *sink, const struct event *event)
{
    (void)sink, (void)event;
    return NULL;
}

/* False if the reader made nothing of them. */
static inline bool round_trip(file_reader *reader, const uint8_t *data, size_t size)
{
    AUTO_CLOSE int copy = memfd_create("copy", 0);
    struct recording_writer *writer = recording_writer_create(copy, "copy");
    error_destroy(reader(data, size, -1, "input", recording_writer_sink(writer)));
    bool found = recording_writer_size(writer);
    recording_writer_destroy(writer);
    lseek(copy, 0, SEEK_SET);
    if (found && recording_read(copy, "copy", &(struct sink){ignore}))
        abort();
    return found;
}
