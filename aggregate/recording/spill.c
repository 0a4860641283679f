#include "aggregate/recording/spill.h"

#include "base/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The index has one of these for each number, with holes for those that were not written. */
struct extent {
    uint64_t offset, size;
};

struct spill {
    const char *directory;
    int data_fd, index_fd;
    uint64_t data_size;
    VECTOR(char) buffer;
};

static struct error *failure(const struct spill *spill, int code)
{
    return error_create(ERROR_FAILED,
                        "its stacks do not fit in memory, and a temporary file in %s failed: %s; "
                        "set TMPDIR to a directory with room",
                        spill->directory, strerror(code));
}

static int open_unnamed(const char *directory)
{
    AUTO_FREE char *path = xasprintf("%s/stackshot-XXXXXX", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

struct error *spill_create(struct spill **spill)
{
    struct spill *created = NEW(struct spill);
    created->directory = getenv("TMPDIR");
    if (!created->directory || !*created->directory)
        created->directory = access("/var/tmp", W_OK) ? "/tmp" : "/var/tmp";
    created->data_fd = open_unnamed(created->directory);
    created->index_fd = created->data_fd < 0 ? -1 : open_unnamed(created->directory);
    if (created->index_fd < 0) {
        struct error *error = failure(created, errno);
        spill_destroy(created);
        return error;
    }
    *spill = created;
    return NULL;
}

void spill_destroy(struct spill *spill)
{
    if (!spill)
        return;
    cleanup_close(&spill->data_fd);
    cleanup_close(&spill->index_fd);
    VECTOR_DEINIT(&spill->buffer);
    free(spill);
}

static struct error *write_at(const struct spill *spill, int fd, const void *bytes, size_t size,
                              uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done)));
        if (written <= 0)
            return failure(spill, written ? errno : ENOSPC);
        done += (size_t)written;
    }
    return NULL;
}

/* Leaves alone what lies past the end of the file. */
static struct error *read_at(const struct spill *spill, int fd, void *bytes, size_t size,
                             uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));
        if (got <= 0)
            return got ? failure(spill, errno) : NULL;
        done += (size_t)got;
    }
    return NULL;
}

struct error *spill_write(struct spill *spill, uint64_t number, const void *bytes, size_t size)
{
    struct extent extent = {spill->data_size, size};
    TRY(write_at(spill, spill->data_fd, bytes, size, extent.offset));
    spill->data_size += size;
    return write_at(spill, spill->index_fd, &extent, sizeof extent, number * sizeof extent);
}

struct error *spill_read(struct spill *spill, uint64_t number, const void **bytes, size_t *size)
{
    struct extent extent = {0};
    TRY(read_at(spill, spill->index_fd, &extent, sizeof extent, number * sizeof extent));
    if (extent.offset > spill->data_size || extent.size > spill->data_size - extent.offset)
        return failure(spill, EIO);
    *bytes = VECTOR_RESERVE(&spill->buffer, extent.size + 1);
    *size = extent.size;
    return read_at(spill, spill->data_fd, spill->buffer.items, extent.size, extent.offset);
}
