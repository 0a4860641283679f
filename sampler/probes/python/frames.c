#include "sampler/probes/python/frames.h"

#define OWNED_BY_GENERATOR 1
#define OWNED_BY_C_STACK 3 /* from 3.12: it only marks where the interpreter was entered */
#define LAST_OWNER 4

/* From 3.11 frames lie side by side, so one read serves dozens. */
#define BLOCK_SIZE 4096
#define BLOCKS 2

struct reader {
    const struct python_layout *layout;
    const struct target_reader *target;
    const struct raw_sample *raw;
    size_t frame_size;
    unsigned last_used;
    struct block {
        uint64_t address;
        size_t size;
        uint8_t bytes[BLOCK_SIZE + PYTHON_HEAD_SIZE];
    } blocks[BLOCKS];
};

/* The bytes last until the next call. */
static const uint8_t *peek(struct reader *reader, uint64_t address, size_t size)
{
    if (address % 8 || address >= arch.address_limit)
        return NULL;
    const uint8_t *on_stack = raw_sample_stack_at(reader->raw, address, size);
    if (on_stack)
        return on_stack;
    for (unsigned i = 0; i < BLOCKS; i++) {
        const struct block *block = &reader->blocks[i];
        if (address >= block->address && address + size <= block->address + block->size) {
            reader->last_used = i;
            return block->bytes + (address - block->address);
        }
    }
    /* Callers lie at lower addresses. */
    reader->last_used = (reader->last_used + 1) % BLOCKS;
    struct block *block = &reader->blocks[reader->last_used];
    block->address = address - address % BLOCK_SIZE;
    size_t wanted = address % BLOCK_SIZE + size;
    block->size = target_read(reader->target, block->address, block->bytes, wanted);
    return block->size == wanted ? block->bytes + address % BLOCK_SIZE : NULL;
}

static struct chained_frame decode(const struct python_layout *layout, const uint8_t *bytes)
{
    const uint16_t *at = layout->at;
    /* From 3.14 the low bits of a reference are tags. */
    struct chained_frame frame = {.code = word_at(bytes, at[PYFRAME_CODE]) & ~UINT64_C(3)};
    if (layout->minor < 11) {
        frame.instruction = (uint64_t)(int64_t)int_at(bytes, at[PYFRAME_INSTRUCTION]);
        return frame;
    }
    frame.instruction = word_at(bytes, at[PYFRAME_INSTRUCTION]);
    frame.of_generator = bytes[at[PYFRAME_OWNER]] == OWNED_BY_GENERATOR;
    if (at[PYFRAME_BYTECODE_INDEX])
        frame.bytecode_index = int_at(bytes, at[PYFRAME_BYTECODE_INDEX]);
    return frame;
}

/* Gives it to the frames since the last one. */
static void set_anchor(struct frame_chain *chain, size_t *anchored, uint64_t anchor)
{
    for (; *anchored < chain->frames.count; ++*anchored)
        chain->frames.items[*anchored].anchor = anchor;
    chain->outermost_anchor = anchor;
}

/* Returns the innermost frame of a C frame, or 0. */
static uint64_t read_cframe(struct reader *reader, uint64_t cframe, uint64_t *previous)
{
    const uint16_t *at = reader->layout->at;
    size_t last = at[CFRAME_FRAME] > at[CFRAME_PREVIOUS] ? at[CFRAME_FRAME] : at[CFRAME_PREVIOUS];
    const uint8_t *bytes = peek(reader, cframe, last + sizeof cframe);
    *previous = bytes ? word_at(bytes, at[CFRAME_PREVIOUS]) : 0;
    return bytes ? word_at(bytes, at[CFRAME_FRAME]) : 0;
}

static bool follow(struct reader *reader, uint64_t start, struct frame_chain *chain)
{
    const struct python_layout *layout = reader->layout;
    const uint16_t *at = layout->at;
    uint64_t address = start, cframe = start, outer_cframe = 0;
    if (at[CFRAME_PREVIOUS])
        address = read_cframe(reader, cframe, &outer_cframe);
    size_t anchored = chain->frames.count;
    /* Brent's way to find a loop: it comes back to the frame at the last power of two. */
    uint64_t seen = 0;
    for (size_t steps = 1; address; steps++) {
        const uint8_t *bytes = address != seen ? peek(reader, address, reader->frame_size) : NULL;
        if (!bytes || (layout->minor >= 11 && bytes[at[PYFRAME_OWNER]] > LAST_OWNER))
            return false;
        if (chain->frames.count == PYTHON_MOST_FRAMES || steps > 3 * (size_t)PYTHON_MOST_FRAMES)
            return chain->truncated = true;
        seen = steps & (steps - 1) ? seen : address;
        uint64_t previous = word_at(bytes, at[PYFRAME_PREVIOUS]);
        if (layout->minor < 12 || bytes[at[PYFRAME_OWNER]] < OWNED_BY_C_STACK)
            VECTOR_PUSH(&chain->frames, decode(layout, bytes));
        else if (layout->minor < 15 || previous) /* 3.15's last is a part of the thread state */
            set_anchor(chain, &anchored, address);
        if (layout->minor == 11 && bytes[at[PYFRAME_IS_ENTRY]]) {
            set_anchor(chain, &anchored, cframe);
            cframe = outer_cframe;
            if (read_cframe(reader, cframe, &outer_cframe) != previous)
                return false;
        }
        address = previous;
    }
    return layout->minor < 11 || anchored == chain->frames.count;
}

bool python_frames_follow(const struct python_layout *layout, const struct target_reader *target,
                          const struct raw_sample *raw, const struct python_state *state,
                          struct frame_chain *chain)
{
    struct reader reader; /* its blocks are too large to be zeroed in every sample */
    reader.layout = layout;
    reader.target = target;
    reader.raw = raw;
    reader.frame_size = reader.last_used = 0;
    for (unsigned i = 0; i < BLOCKS; i++)
        reader.blocks[i].address = reader.blocks[i].size = 0;
    for (enum python_field field = PYFRAME_PREVIOUS; field <= PYFRAME_BYTECODE_INDEX; field++) {
        size_t end = (layout->at[field] | 7U) + 1;
        reader.frame_size = end > reader.frame_size ? end : reader.frame_size;
    }
    return follow(&reader, state->frame, chain);
}
