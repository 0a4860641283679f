/* Tells a recording from dumps by its first bytes. */
#include "aggregate/dumps/dump.h"
#include "aggregate/recording/recording.h"

#include <elf.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define GZIP_FIRST_BYTE 0x1f

/* Text has no zero bytes, unless it is UTF-16. A core file is too large to search in vain. */
static bool is_binary(const unsigned char *start, size_t size)
{
    return memchr(start, 0, size) && start[0] != GZIP_FIRST_BYTE && start[0] < 0xfe;
}

struct error *dump_or_recording_read(int fd, const char *label, struct sink *sink)
{
    unsigned char start[RECORDING_START] = {0};
    size_t size = 0;
    while (size < sizeof start && fd >= 0) {
        ssize_t got = read(fd, start + size, sizeof start - size);
        if (got > 0)
            size += (size_t)got;
        else if (!got)
            fd = -1;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            return error_from_errno(errno, "%s: cannot read it", label);
    }
    if (recording_recognise(start, size))
        return recording_read_after(start, size, fd, label, sink);
    if (size > EI_NIDENT && !memcmp(start, ELFMAG, SELFMAG) && start[EI_NIDENT] == ET_CORE)
        return error_create(ERROR_FORMAT,
                            "%s: a core file cannot be read from a pipe; save it first", label);
    if (is_binary(start, size))
        return error_create(ERROR_FORMAT, "%s: " NO_DUMP, label);
    return dump_read_after(start, size, fd, label, sink);
}
