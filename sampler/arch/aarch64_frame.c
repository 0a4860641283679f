/* Tells where a frame record is. Unlike x86-64's, it can lie anywhere in its frame. */
#include "sampler/arch/aarch64_code.h"
#include "sampler/arch/aarch64_decode.h"

enum {
    RECORD_SIZE = 16,
    MAX_FUNCTION = 1 << 20,
    MAX_FRAME = 1 << 20,
    MAX_STEPS = 512,
};

#define RECORD (REGISTER_BIT(A64_FP) | REGISTER_BIT(A64_LINK))

/* Returns false if the change of the stack pointer cannot be told. */
static bool rise_of(const struct a64_instruction *in, int64_t *rise)
{
    bool adds = a64_adds_immediate(in->word, A64_SP, A64_SP) ||
                (in->writes_back && (in->addressing & REGISTER_BIT(A64_SP)));
    *rise = adds ? in->offset : 0;
    return adds || !(in->written & REGISTER_BIT(A64_SP));
}

/* All that a prologue takes of the stack, it takes before its first branch. */
struct frame_span aarch64_frame_span(struct code function, uint64_t address)
{
    struct frame_span span = {.kind = SPAN_UNKNOWN};
    bool in_prologue = false;
    int64_t distance = 0, rise;
    if (function.size > MAX_FUNCTION || !code_from(function, address).size)
        return span;
    for (uint64_t at = function.address; code_from(function, at).size; at += A64_SIZE) {
        struct a64_instruction in = a64_decode(function, at);
        bool known = rise_of(&in, &rise) || a64_adds_immediate(in.word, A64_SP, A64_FP);
        if (span.kind == SPAN_UNKNOWN) {
            if (a64_adds_immediate(in.word, A64_FP, A64_SP)) {
                span.kind = SPAN_BOUNDED;
                distance = in.offset;
                in_prologue = true;
            }
        } else if (!known || (rise < 0 && (!in_prologue || at >= address))) {
            return (struct frame_span){.kind = SPAN_VARIABLE};
        } else if (rise < 0) {
            distance -= rise;
        }
        in_prologue &= in.kind < A64_BRANCH;
    }
    if (distance < 0 || distance > MAX_FRAME)
        return (struct frame_span){.kind = SPAN_UNKNOWN};
    span.least = span.most = (uint32_t)distance;
    return span;
}

/* From the instruction that takes a frame record back to the function's return. */
static uint32_t size_above_record(struct code code, uint64_t address)
{
    struct a64_instruction in = a64_decode(code, address);
    int64_t size = (in.writes_back ? 0 : -in.offset) - RECORD_SIZE, rise;
    if (!(in.addressing & REGISTER_BIT(A64_SP)))
        return 0;
    for (; in.kind != A64_RETURN && in.kind != A64_JUMP && in.kind != A64_JUMP_INDIRECT;
         in = a64_decode(code, address += A64_SIZE)) {
        if (in.kind == A64_INVALID || in.kind >= A64_CALL || !rise_of(&in, &rise))
            return 0;
        size += rise;
    }
    return size > 0 && size <= MAX_FRAME ? (uint32_t)size : 0;
}

/* Follows the code until it makes its frame record, takes it back, or returns without one. */
struct frame_shape aarch64_frame_shape(struct code code, uint64_t address)
{
    struct frame_shape shape = {
        .prologue = -1, .follows_call = aarch64_call_before(code, address).kind != CALL_NONE};
    bool link_lost = false, lost = false;
    int64_t popped = 0, rise;
    for (unsigned step = 0; step < MAX_STEPS; step++) {
        struct a64_instruction in = a64_decode(code, address);
        bool makes_record = (in.kind == A64_STORE && (in.used & RECORD) == RECORD) ||
                            a64_adds_immediate(in.word, A64_FP, A64_SP);
        if (in.kind == A64_LOAD && (in.written & RECORD) == RECORD) {
            shape.kind = SHAPE_FRAME_POINTER;
            shape.above_record = size_above_record(code, address);
            break;
        }
        if (makes_record || in.kind == A64_RETURN) {
            if (shape.kind == SHAPE_UNKNOWN && !link_lost && !lost && popped <= MAX_FRAME) {
                shape.kind = SHAPE_LINK;
                shape.distance = popped > 0 ? (uint32_t)popped : 0;
            }
            break;
        }
        if (in.kind == A64_INVALID || in.kind == A64_JUMP_INDIRECT)
            break;
        if (in.addressing & REGISTER_BIT(A64_FP))
            shape.kind = SHAPE_FRAME_POINTER;
        link_lost |= in.kind >= A64_CALL || (in.written & REGISTER_BIT(A64_LINK));
        lost |= !rise_of(&in, &rise);
        popped += rise;
        /* A jump backwards is a loop's, whose way out has been passed. */
        address = in.kind == A64_JUMP && in.target > address ? in.target : address + A64_SIZE;
    }
    return shape;
}
