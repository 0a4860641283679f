/* Whatever is read as a core file must make a recording that reads back, and a report. */
/* fuzz runs: 1500 */
#include "sampler/core/cores.h"
#include "tests/fuzz/round_trip.h"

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
    if (round_trip(read_core, data, size) && size % 64 == 1)
        report_on(read_core, data, size);
    return 0;
}
