#include "sampler/unwind/infer.h"

enum {
    WORD = sizeof(uint64_t),
    MAX_SEARCH = 1 << 20, /* bytes of stack */
    MAX_TRIALS = 64,
};

/* The return address lies just above the saved frame pointer. */
static bool read_return_address(struct cursor *cursor, uint64_t frame_pointer, uint64_t *address)
{
    return cursor_read(cursor, frame_pointer + WORD, address);
}

void infer_learn(const struct cursor *cursor)
{
    const uint64_t *value = cursor->registers.value;
    struct frame_size *frame = &cursor->rule->frame;
    uint64_t distance = value[REGISTER_FP] - value[REGISTER_SP];
    if (frame->seen && distance != frame->distance)
        frame->varies = true;
    frame->seen = true;
    frame->distance = distance;
}

static struct frame_span span_of(const struct cursor *cursor)
{
    struct frame_size *frame = &cursor->rule->frame;
    struct cached_image *cached = cursor->placement.cached;
    struct fde fde;
    if (!frame->analysed &&
        cfi_find(&cached->cfi, &cached->image, location_instruction(&cursor->location), &fde)) {
        struct code function = code_from(image_code_at(&cached->image, fde.start), fde.start);
        if (function.size >= fde.end - fde.start) {
            function.size = fde.end - fde.start;
            frame->span = arch.frame_span(function, cursor->location.address);
        }
    }
    frame->analysed = true;
    struct frame_span *span = &frame->span;
    if (frame->seen && (frame->distance < span->least || frame->distance > span->most ||
                        (frame->varies && span->least == span->most)))
        span->kind = SPAN_VARIABLE;
    return *span;
}

static bool calls_directly(const struct location *caller, const struct location *callee)
{
    if (caller->image != callee->image)
        return false;
    struct call call =
        arch.call_before(image_code_at(caller->image, caller->address - 1), caller->address);
    return call.kind == CALL_DIRECT && call.address == callee->function_start;
}

static bool step_with(struct cursor *trial, uint64_t frame_pointer)
{
    registers_set(&trial->registers, REGISTER_FP, frame_pointer);
    return cursor_step(trial) && cursor_locate(trial);
}

static enum stack_end finish(struct cursor *trial)
{
    for (unsigned depth = 0; depth < LIMIT_FRAMES; depth++)
        if (!cursor_step(trial) || !cursor_locate(trial))
            return trial->end;
    return STACK_TOO_DEEP;
}

/* The true value is among a few, so if only one of them gives a sound stack, that is it. */
static unsigned search_bounded(struct cursor *cursor, struct frame_span span, uint64_t *found)
{
    uint64_t sp = cursor->registers.value[REGISTER_SP], address;
    unsigned count = 0;
    for (uint64_t candidate = sp + span.least; candidate <= sp + span.most; candidate += WORD) {
        if (!read_return_address(cursor, candidate, &address)) {
            /* The copy may end where the stack does, or short of the true value. */
            cursor->end = count ? STACK_UNKNOWN_REGISTER : STACK_COPY_SHORT;
            return 0;
        }
        struct cursor trial = *cursor;
        if (space_has_code(cursor->space, address) && step_with(&trial, candidate) &&
            finish(&trial) != STACK_CORRUPT) {
            *found = candidate;
            count++;
        }
    }
    return count;
}

/*
 * After alloca the true value can be anywhere above, and even the only call to this function on
 * the stack can be a stale one. So the distance must be the one that real registers always gave,
 * and the search is for other candidates.
 */
static unsigned search_variable(struct cursor *cursor, uint64_t *found)
{
    const struct frame_size *frame = &cursor->rule->frame;
    uint64_t sp = cursor->registers.value[REGISTER_SP], limit = sp + MAX_SEARCH, address;
    unsigned count = 0, trials = 0;
    for (uint64_t candidate = sp; candidate < limit && count < 2; candidate += WORD) {
        struct cursor trial = *cursor;
        if (!read_return_address(&trial, candidate, &address))
            break;
        if (!space_has_code(cursor->space, address) || !step_with(&trial, candidate) ||
            (trial.location.address != frame->caller &&
             !calls_directly(&trial.location, &cursor->location)))
            continue;
        enum stack_end end = finish(&trial);
        if (++trials > MAX_TRIALS || (end != STACK_ROOT && end != STACK_CORRUPT))
            return 0;
        if (end == STACK_ROOT) {
            *found = candidate;
            limit = trial.reach;
            count++;
        }
    }
    return *found == sp + frame->distance ? count : 0;
}

bool infer_frame_pointer(struct cursor *cursor)
{
    struct frame_span span = span_of(cursor);
    uint64_t found = cursor->registers.value[REGISTER_SP] + span.least;
    unsigned count = 0;
    cursor->end = STACK_UNKNOWN_REGISTER;
    if (span.kind == SPAN_BOUNDED)
        count = span.least == span.most ? 1 : search_bounded(cursor, span, &found);
    else if (cursor->rule->frame.seen && !cursor->rule->frame.varies)
        count = search_variable(cursor, &found);
    if (count == 1)
        registers_set(&cursor->registers, REGISTER_FP, found);
    return count == 1;
}
