/* Tells where a frame record is. Unlike x86-64's, it can lie anywhere in its frame. */
#include "sampler/arch/aarch64_code.h"
#include "sampler/arch/aarch64_decode.h"

enum {
    RECORD_SIZE = 16,
    MAX_FUNCTION = 1 << 20,
    MAX_FRAME = 1 << 20,
    MAX_PATHS = 48,
    MAX_STEPS = 768, /* on all paths */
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

struct path {
    uint64_t address;
    int64_t popped; /* how far the stack pointer has risen */
    bool lost;      /* that, or the link register, was changed in a way that is not followed */
};

struct search {
    struct code code;
    struct path paths[MAX_PATHS];
    unsigned path_count, steps;
    struct frame_shape shape;
};

static void add_path(struct search *search, struct path path, uint64_t address)
{
    for (unsigned i = 0; i < search->path_count; i++)
        if (search->paths[i].address == address)
            return;
    path.address = address;
    if (search->path_count < MAX_PATHS)
        search->paths[search->path_count++] = path;
}

/* Until the code makes its frame record, takes it back, or returns. Returns true if that tells. */
static bool follow(struct search *search, struct path path)
{
    struct frame_shape *shape = &search->shape;
    for (int64_t rise; search->steps++ < MAX_STEPS; path.address += A64_SIZE) {
        struct a64_instruction in = a64_decode(search->code, path.address);
        if (in.kind == A64_LOAD && (in.written & RECORD) == RECORD) {
            shape->kind = SHAPE_FRAME_POINTER;
            shape->above_record = size_above_record(search->code, path.address);
            return true;
        }
        if ((in.kind == A64_STORE && (in.used & RECORD) == RECORD) || in.kind == A64_RETURN ||
            a64_adds_immediate(in.word, A64_FP, A64_SP)) {
            if (path.lost || path.popped > MAX_FRAME)
                return false;
            shape->kind = SHAPE_LINK;
            shape->distance = path.popped > 0 ? (uint32_t)path.popped : 0;
            return true;
        }
        if (in.kind == A64_BRANCH || in.kind == A64_JUMP)
            add_path(search, path, in.target);
        if (in.kind == A64_INVALID || in.kind == A64_JUMP || in.kind == A64_JUMP_INDIRECT)
            break;
        if (in.addressing & REGISTER_BIT(A64_FP)) /* as an interpreter does, which never returns */
            shape->kind = SHAPE_FRAME_POINTER;
        path.lost |=
            !rise_of(&in, &rise) || in.kind >= A64_CALL || (in.written & REGISTER_BIT(A64_LINK));
        path.popped += rise;
    }
    return false;
}

struct frame_shape aarch64_frame_shape(struct code code, uint64_t address)
{
    struct search search = {.code = code, .shape.prologue = -1};
    add_path(&search, (struct path){0}, address);
    for (unsigned i = 0; i < search.path_count && !follow(&search, search.paths[i]);)
        i++;
    search.shape.follows_call = aarch64_call_before(code, address).kind != CALL_NONE;
    return search.shape;
}
