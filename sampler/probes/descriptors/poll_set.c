#include "sampler/probes/descriptors/poll_set.h"

#include "sampler/calls/calls.h"

#include <poll.h>
#include <string.h>

#define POLL_ENTRIES_READ 256
#define SELECT_BITS_READ 1024

static bool fetch(const struct target_reader *target, const struct raw_sample *raw,
                  uint64_t address, void *out, size_t size)
{
    const uint8_t *copied = raw_sample_stack_at(raw, address, size);
    if (copied)
        memcpy(out, copied, size);
    return copied || target_read_exactly(target, address, out, size);
}

static void add(struct poll_set *set, int32_t number)
{
    set->total++;
    if (set->count < LIMIT_WATCHED)
        set->numbers[set->count++] = number;
}

static void copy_poll(const struct target_reader *target, const struct raw_sample *raw,
                      struct poll_set *set)
{
    struct pollfd entries[POLL_ENTRIES_READ];
    uint32_t given = (uint32_t)raw->call.arguments[1];
    uint32_t count = given < POLL_ENTRIES_READ ? given : POLL_ENTRIES_READ;
    if (!count || !fetch(target, raw, raw->call.arguments[0], entries, count * sizeof *entries))
        return;
    for (uint32_t i = 0; i < count; i++)
        if (entries[i].fd >= 0)
            add(set, entries[i].fd);
    set->total += given - count;
}

static void copy_select(const struct target_reader *target, const struct raw_sample *raw,
                        struct poll_set *set)
{
    /* Once it has returned, its sets hold only what was ready. */
    bool returned = (raw->listed_state == STATE_RUNNING || raw_sample_was_interrupted(raw)) &&
                    raw->call.result != RESULT_RESTART_UNLESS_HANDLED;
    uint32_t bits = (uint32_t)raw->call.arguments[0];
    if (returned || !bits || bits > SELECT_BITS_READ)
        return;
    uint8_t sets[3][SELECT_BITS_READ / 8] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(sets); i++) {
        uint64_t address = raw->call.arguments[1 + i];
        if (address && !fetch(target, raw, address, sets[i], (bits + 7) / 8))
            return;
    }
    for (uint32_t bit = 0; bit < bits; bit++)
        if ((sets[0][bit / 8] | sets[1][bit / 8] | sets[2][bit / 8]) >> bit % 8 & 1)
            add(set, (int32_t)bit);
}

void poll_set_copy(const struct target_reader *target, const struct raw_sample *raw,
                   struct poll_set *set)
{
    long number = raw_sample_call_number(raw);
    set->total = set->count = 0;
    if (number == SYS_poll || number == SYS_ppoll)
        copy_poll(target, raw, set);
    else if (number == SYS_select || number == SYS_pselect6)
        copy_select(target, raw, set);
}
