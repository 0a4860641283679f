#include "sampler/unwind/frame_pointer.h"

enum {
    WORD = sizeof(uint64_t),
    MAX_FRAME = 1 << 20,
    MAX_STARTER = 128,   /* bytes in the frame of a function that starts a thread */
    MAX_SEARCHED = 4096, /* bytes of a frame */
};

/* An interpreter pushes the address at which it will resume, and jumps. */
bool frame_pointer_is_return_address(struct cursor *cursor, uint64_t address)
{
    struct placement placement;
    if (space_find(cursor->space, address - 1, &placement) != FOUND_CODE)
        return false;
    if (placement.cached->image.bytes) {
        const struct rule *rule = rule_find(placement.cached, address - placement.bias, true);
        return rule->follows_call || rule->is_entered;
    }
    struct frame_shape shape = space_shape(cursor->space, &placement, address);
    return shape.follows_call || shape.resumes;
}

/* Moves to the caller whose return address is at `slot`, with its frame pointer below if `saved`.
 */
static bool step_to(struct cursor *cursor, uint64_t slot, bool saved)
{
    struct registers *registers = &cursor->registers;
    uint64_t pc, fp = 0;
    if ((saved && !cursor_read(cursor, slot - WORD, &fp)) || !cursor_read(cursor, slot, &pc)) {
        cursor->end = STACK_COPY_SHORT;
        return false;
    }
    pc = space_strip_signature(cursor->space, pc);
    if (!frame_pointer_is_return_address(cursor, pc))
        return false;
    registers->known &= REGISTER_BIT(REGISTER_FP);
    if (saved)
        registers_set(registers, REGISTER_FP, fp);
    registers_set(registers, REGISTER_PC, pc);
    registers_set(registers, REGISTER_SP, slot + WORD);
    cursor->reach = slot + WORD;
    cursor->is_return = true;
    return true;
}

/* A frame that would be left out would have its return address there. */
static bool has_no_code_address(const struct cursor *cursor, uint64_t start, uint64_t end)
{
    struct cursor trial = *cursor;
    uint64_t word;
    if (end - start > MAX_SEARCHED)
        return false;
    for (uint64_t at = start; at < end; at += WORD)
        if (!cursor_read(&trial, at, &word) || space_has_code(cursor->space, word))
            return false;
    return true;
}

static bool owns_frame_pointer(const struct cursor *cursor, struct frame_shape shape)
{
    uint64_t sp = cursor->registers.value[REGISTER_SP], fp = cursor->registers.value[REGISTER_FP];
    uint64_t size = fp - sp;
    if (!registers_has(&cursor->registers, REGISTER_FP) || size > MAX_FRAME || fp % WORD)
        return false;
    if (shape.kind == SHAPE_FRAME_POINTER)
        return true;
    if (shape.kind == SHAPE_SAVED && shape.distance == size)
        return true;
    if (shape.kind == SHAPE_SAVED && !cursor->sp_may_be_low)
        return false;
    if (shape.prologue >= 0 &&
        (uint64_t)shape.prologue == (shape.kind == SHAPE_SAVED ? shape.distance : size))
        return true;
    return has_no_code_address(cursor, sp, fp);
}

static bool step_by_link(struct cursor *cursor, struct frame_shape shape)
{
    struct registers *registers = &cursor->registers;
    uint64_t pc = space_strip_signature(cursor->space, registers->value[arch.return_column]);
    if (!registers_has(registers, arch.return_column)) {
        cursor->end = STACK_UNKNOWN_REGISTER;
        return false;
    }
    if (!frame_pointer_is_return_address(cursor, pc))
        return false;
    registers->known &= REGISTER_BIT(REGISTER_FP);
    registers_set(registers, REGISTER_PC, pc);
    registers_set(registers, REGISTER_SP, registers->value[REGISTER_SP] + shape.distance);
    cursor->is_return = cursor->sp_may_be_low = true;
    return true;
}

/* A stub or a bytecode handler has no frame, and its caller's return address is on top. */
static bool step_from_frameless(struct cursor *cursor, struct frame_shape shape)
{
    const uint64_t *value = cursor->registers.value;
    uint64_t slot = value[REGISTER_SP] + shape.distance, word;
    if (shape.kind == SHAPE_BARE)
        return step_to(cursor, slot, false);
    if (shape.kind != SHAPE_JUMP)
        return false;
    /* In a frame of its own, the word on top can be left over from an earlier call. */
    if (shape.prologue >= 0 && (uint64_t)shape.prologue == value[REGISTER_FP] - value[REGISTER_SP])
        return false;
    struct cursor trial = *cursor;
    return cursor_read(&trial, slot, &word) && space_has_code(cursor->space, word) &&
           step_to(cursor, slot, false);
}

bool frame_pointer_step(struct cursor *cursor)
{
    const uint64_t *value = cursor->registers.value;
    struct frame_shape shape = space_shape(cursor->space, &cursor->placement, value[REGISTER_PC]);
    cursor->end = STACK_NO_UNWIND_INFO;
    if (!cursor->is_return && shape.kind == SHAPE_LINK)
        return step_by_link(cursor, shape);
    if (!cursor->is_return && step_from_frameless(cursor, shape))
        return cursor->sp_may_be_low = true;
    if (!cursor->is_return && (shape.kind == SHAPE_BARE || shape.kind == SHAPE_GONE))
        return false;
    if (owns_frame_pointer(cursor, shape)) {
        cursor->sp_may_be_low = shape.kind != SHAPE_SAVED;
        if (!step_to(cursor, value[REGISTER_FP] + WORD, true))
            return false;
        cursor->registers.value[REGISTER_SP] += shape.above_record;
        return true;
    }
    if (shape.kind == SHAPE_SAVED && !cursor->sp_may_be_low && !cursor->rule)
        return step_to(cursor, value[REGISTER_SP] + shape.distance + WORD, true);
    if (shape.kind == SHAPE_FRAME_POINTER && !registers_has(&cursor->registers, REGISTER_FP))
        cursor->end = STACK_UNKNOWN_REGISTER;
    return false;
}

bool frame_pointer_step_to_root(struct cursor *cursor)
{
    struct cursor trial = *cursor;
    struct placement placement;
    uint64_t sp = cursor->registers.value[REGISTER_SP], word;
    if (!cursor->is_return || !arch.call_pushes)
        return false;
    for (uint64_t slot = sp; slot < sp + MAX_STARTER && cursor_read(&trial, slot, &word);
         slot += WORD) {
        if (!space_has_code(cursor->space, word) || !frame_pointer_is_return_address(cursor, word))
            continue;
        if (space_find(cursor->space, word - 1, &placement) != FOUND_CODE ||
            !placement.cached->image.bytes ||
            rule_find(placement.cached, word - placement.bias, true)->kind != RULE_ROOT)
            return false;
        return step_to(cursor, slot, false);
    }
    return false;
}
