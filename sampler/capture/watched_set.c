#include "sampler/capture/watched_set.h"

#include "sampler/capture/calls.h"
#include "sampler/capture/capture.h"

#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

#define POLL_ENTRIES_READ 256
#define SELECT_BITS_READ 1024

static bool fetch(const struct capture *capture, uint64_t address, void *out, size_t size)
{
    const uint8_t *copied = copy_find(&capture->copy, address, size);
    if (copied)
        memcpy(out, copied, size);
    return copied || proc_read_memory(capture->task->tid, address, out, size) == size;
}

static void add(struct watched *watched, int32_t number)
{
    watched->total++;
    if (watched->count < LIMIT_WATCHED)
        watched->numbers[watched->count++] = number;
}

static void copy_poll(const struct capture *capture, struct watched *watched)
{
    struct pollfd entries[POLL_ENTRIES_READ];
    uint32_t given = (uint32_t)capture->call.arguments[1];
    uint32_t count = given < POLL_ENTRIES_READ ? given : POLL_ENTRIES_READ;
    if (!count || !fetch(capture, capture->call.arguments[0], entries, count * sizeof *entries))
        return;
    for (uint32_t i = 0; i < count; i++)
        if (entries[i].fd >= 0)
            add(watched, entries[i].fd);
    watched->total += given - count;
}

static void copy_select(const struct capture *capture, struct watched *watched)
{
    /* Once it has returned, its sets hold only what was ready. */
    bool returned = (capture->state == STATE_RUNNING || (capture->flags & SAMPLE_INTERRUPTED)) &&
                    capture->call.result != RESULT_RESTART_UNLESS_HANDLED;
    uint32_t bits = (uint32_t)capture->call.arguments[0];
    if (returned || !bits || bits > SELECT_BITS_READ)
        return;
    uint8_t sets[3][SELECT_BITS_READ / 8] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(sets); i++) {
        uint64_t address = capture->call.arguments[1 + i];
        if (address && !fetch(capture, address, sets[i], (bits + 7) / 8))
            return;
    }
    for (uint32_t bit = 0; bit < bits; bit++)
        if ((sets[0][bit / 8] | sets[1][bit / 8] | sets[2][bit / 8]) >> bit % 8 & 1)
            add(watched, (int32_t)bit);
}

void watched_copy(const struct capture *capture, long number, struct watched *watched)
{
    watched->total = watched->count = 0;
    if (number == SYS_poll || number == SYS_ppoll)
        copy_poll(capture, watched);
    else if (number == SYS_select || number == SYS_pselect6)
        copy_select(capture, watched);
}
