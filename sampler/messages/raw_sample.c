#include "sampler/messages/raw_sample.h"

#include "base/memory.h"

#include <assert.h>
#include <string.h>

struct attachment_header {
    enum attachment kind;
    uint32_t size;
};

static uint32_t aligned(size_t size)
{
    return (uint32_t)(size + 7) & ~7U;
}

struct raw_sample *raw_sample_create_draft(void)
{
    return xmalloc(sizeof(struct raw_sample) + RAW_SAMPLE_ROOM);
}

void raw_sample_forget_copy(struct raw_sample *draft)
{
    draft->registers.known = 0;
    draft->call = (struct system_call){.number = SYSCALL_NONE};
    draft->memory = (struct memory_evidence){0};
    draft->wchan[0] = '\0';
    draft->piece_count = draft->stack_size = draft->size = 0;
}

void raw_sample_attach(struct raw_sample *draft, enum attachment kind, const void *data,
                       size_t size)
{
    struct attachment_header header = {kind, aligned(size)};
    uint32_t at = aligned(draft->size);
    draft->size = at + sizeof header + header.size;
    assert(draft->size <= RAW_SAMPLE_ROOM);
    memcpy(draft->bytes + at, &header, sizeof header);
    memcpy(draft->bytes + at + sizeof header, data, size);
}

struct raw_sample *raw_sample_duplicate(const struct raw_sample *raw)
{
    return xmemdup(raw, raw_sample_size(raw));
}

const void *raw_sample_attachment(const struct raw_sample *raw, enum attachment kind)
{
    struct attachment_header header;
    for (uint32_t at = aligned(raw->stack_size); at < raw->size;
         at += sizeof header + header.size) {
        memcpy(&header, raw->bytes + at, sizeof header);
        if (header.kind == kind)
            return raw->bytes + at + sizeof header;
    }
    return NULL;
}

const uint8_t *raw_sample_stack_at(const struct raw_sample *raw, uint64_t address, size_t size)
{
    const uint8_t *bytes = raw->bytes;
    for (size_t i = 0; i < raw->piece_count; bytes += raw->pieces[i++].size) {
        uint64_t start = raw->pieces[i].address, room = raw->pieces[i].size;
        if (address >= start && room >= size && address - start <= room - size)
            return bytes + (address - start);
    }
    return NULL;
}

void raw_sample_pieces(const struct raw_sample *raw, struct stack_piece pieces[1 + STACK_WINDOWS])
{
    const uint8_t *bytes = raw->bytes;
    for (size_t i = 0; i < raw->piece_count; bytes += raw->pieces[i++].size)
        pieces[i] = (struct stack_piece){raw->pieces[i].address, raw->pieces[i].size, bytes};
}

bool raw_sample_is_blocked(const struct raw_sample *raw)
{
    return raw->stop.outcome == STOP_BY_JOB_CONTROL ||
           (raw->listed_state != STATE_RUNNING && raw->perf == PERF_NOT_TRIED);
}

bool raw_sample_was_interrupted(const struct raw_sample *raw)
{
    return raw->stop.outcome == STOP_TAKEN || raw->stop.outcome == STOP_BY_JOB_CONTROL;
}

long raw_sample_call_number(const struct raw_sample *raw)
{
    long in_code = raw->memory.has_call_code
                       ? arch.call_in_code(raw->memory.call_code, SYSCALL_UNKNOWN)
                       : SYSCALL_UNKNOWN;
    return in_code == SYSCALL_UNKNOWN ? raw->call.number : in_code;
}
