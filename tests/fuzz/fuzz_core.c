/* Whatever is read as a core file must make a recording that reads back, and a report. */
/* fuzz runs: 1500 */
#include "aggregate/recording/recording.h"
#include "sampler/core/cores.h"
#include "tests/fuzz/reported.h"

#include <sys/mman.h>
#include <unistd.h>

static struct error *ignore(struct sink *sink, const struct event *event)
{
    (void)sink, (void)event;
    return NULL;
}

static struct error *read_core(const void *bytes, size_t size, int fd, const char *label,
                               struct sink *sink)
{
    (void)fd;
    AUTO_CLOSE int file = memfd_create(label, 0);
    if (write(file, bytes, size) != (ssize_t)size)
        abort();
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file);
    static const struct sampler_options options;
    struct cores *cores = cores_create(&options);
    struct error *error = cores_add(cores, path);
    error = error ? error : cores_read(cores, sink);
    cores_destroy(cores);
    return error;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int copy = memfd_create("copy", 0);
    struct recording_writer *writer = recording_writer_create(copy, "copy");
    error_destroy(read_core(data, size, -1, "input", recording_writer_sink(writer)));
    bool found = recording_writer_size(writer);
    recording_writer_destroy(writer);
    if (!found)
        return 0;
    lseek(copy, 0, SEEK_SET);
    if (recording_read(copy, "copy", &(struct sink){ignore}))
        abort();
    if (size % 64 == 1)
        report_on(read_core, data, size);
    return 0;
}
