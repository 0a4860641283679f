#include "sampler/messages/records.h"

#include <string.h>

static size_t words_of(const struct record *record)
{
    return (sizeof *record + record->size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

void records_add(record_list *records, struct record header, const void *data, size_t size)
{
    header.size = (uint32_t)size;
    VECTOR_RESERVE(records, records->count + words_of(&header));
    uint8_t *at = (uint8_t *)(records->items + records->count);
    memcpy(at, &header, sizeof header);
    if (size)
        memcpy(at + sizeof header, data, size);
    records->count += words_of(&header);
}

void records_move(record_list *to, record_list *from)
{
    if (!from->count)
        return;
    VECTOR_RESERVE(to, to->count + from->count);
    memcpy(to->items + to->count, from->items, records_size(from));
    to->count += from->count;
    from->count = 0;
}

const struct record *records_next(const record_list *records, const struct record *previous)
{
    size_t at =
        previous ? (size_t)((const uint64_t *)previous - records->items) + words_of(previous) : 0;
    return at < records->count ? (const struct record *)(records->items + at) : NULL;
}
