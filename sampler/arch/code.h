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
    TRAMPOLINE_FIBRE,  /* where the function given to makecontext returns */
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
