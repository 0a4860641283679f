/* Takes any bytes as a perf map and as a jitdump, which grow in two steps. */
#include "sampler/symbols/jit/listing.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void append(int fd, const uint8_t *data, size_t size)
{
    if (size && write(fd, data, size) != (ssize_t)size)
        abort();
}

static void compare_growing_with_whole(enum listing_format format, const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("listing", 0);
    struct listing growing = {0}, whole = {0};
    append(fd, data, size / 2);
    listing_read(&growing, format, fd);
    append(fd, data + size / 2, size - size / 2);
    listing_read(&growing, format, fd);
    listing_read(&whole, format, fd);
    if (growing.code.count != whole.code.count)
        abort();
    VECTOR_FOR_EACH (code, &whole.code)
        if (!listing_find(&growing, code->start + code->size - 1, 0) ||
            (code->name && !strlen(code->name)))
            abort();
    listing_deinit(&growing);
    listing_deinit(&whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    compare_growing_with_whole(LISTING_PERF_MAP, data, size);
    compare_growing_with_whole(LISTING_JITDUMP, data, size);
    return 0;
}
