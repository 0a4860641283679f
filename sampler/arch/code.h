/* Machine code, and what the functions of arch.h recognise in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A stretch of code, such as the segment that image_code_at gives. Nothing outside it is read. */
struct code {
    const uint8_t *bytes;
    size_t size;
    uint64_t address; /* of the first byte */
};

/* The code from `address` on, which is empty if `address` lies outside. */
static inline struct code code_from(struct code code, uint64_t address)
{
    uint64_t skipped = address - code.address;
    if (skipped >= code.size)
        return (struct code){.address = address};
    return (struct code){code.bytes + skipped, code.size - skipped, address};
}

/* At most `before` bytes below `address` and `after` from it on. */
static inline struct code code_around(struct code code, uint64_t address, size_t before,
                                      size_t after)
{
    if (address - code.address > before)
        code = code_from(code, address - before);
    if (code.size > address - code.address + after)
        code.size = address - code.address + after;
    return code;
}

enum call_kind {
    CALL_NONE,     /* no call ends there */
    CALL_DIRECT,   /* to `address`, which may be a PLT stub */
    CALL_SLOT,     /* through the pointer at `address`, usually in the GOT */
    CALL_INDIRECT, /* through a register, or memory that a register points to */
};

struct call {
    enum call_kind kind;
    uint64_t address;
};

/* Code that a return address can lead to although tables do not say so. */
enum trampoline {
    TRAMPOLINE_NONE,
    TRAMPOLINE_SIGNAL, /* calls rt_sigreturn */
    TRAMPOLINE_FIBRE,  /* where the function given to makecontext or make_fcontext returns */
    TRAMPOLINE_THREAD, /* where the function given to musl's clone returns */
};

/* How far the frame pointer can be above the stack pointer. */
struct frame_span {
    enum {
        SPAN_UNKNOWN,
        SPAN_BOUNDED,
        SPAN_VARIABLE
    } kind;
    uint32_t least, most; /* they differ in a function that aligns its stack */
};

/* What the instructions around an address say of its frame. Distances are from the stack pointer.
 */
struct frame_shape {
    enum {
        SHAPE_UNKNOWN,
        SHAPE_FRAME_POINTER, /* the code goes on to rely on the frame pointer */
        SHAPE_SAVED,         /* the caller's is at `distance`, below the return address */
        SHAPE_BARE,          /* the return address is at `distance`, and nothing is saved */
        SHAPE_JUMP,          /* the same, if the computed jump that follows is a tail call */
        SHAPE_LINK,          /* it is in the link register, and the caller's frame at `distance` */
        SHAPE_GONE,          /* nothing is saved, and the return address cannot be found */
    } kind;
    uint32_t distance;
    uint32_t above_record; /* the bytes of the frame that lie above the saved return address */
    /* How far below the frame pointer the nearest prologue puts the stack pointer, or -1. */
    int32_t prologue;
    bool follows_call;
    bool resumes; /* it starts by using the frame pointer, as where an interpreter is returned to */
};
