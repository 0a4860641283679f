/* What stackshot recognises in machine code. The bytes are untrusted. */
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

struct call code_call_before(struct code code, uint64_t return_address);

/* The GOT slot that the PLT stub at `address` jumps through, or 0 if that is no stub. */
uint64_t code_stub_slot(struct code code, uint64_t address);

/* Code that a return address can lead to although tables do not say so. */
enum trampoline {
    TRAMPOLINE_NONE,
    TRAMPOLINE_SIGNAL, /* calls rt_sigreturn */
    TRAMPOLINE_FIBRE,  /* where the function given to makecontext returns */
    TRAMPOLINE_THREAD, /* where the function given to musl's clone returns */
};

/* Whether this is where glibc's clone calls the kernel and forks. Its tables leave that out. */
bool code_is_clone_return(struct code code, uint64_t address);

enum trampoline code_trampoline(struct code code, uint64_t address);
/* Where the kernel saves a register for a signal handler, from the trampoline's stack pointer. */
int32_t code_signal_slot(unsigned register_number);
/* Whether the code at `entry` runs straight on to `return_address`. */
bool code_is_entry(struct code code, uint64_t entry, uint64_t return_address);

/* How far the frame pointer can be above the stack pointer. */
struct frame_span {
    enum {
        SPAN_UNKNOWN,
        SPAN_BOUNDED,
        SPAN_VARIABLE
    } kind;
    uint32_t least, most; /* they differ in a function that aligns its stack */
};

/* The span when the function, which is all of `function`, has come to `address`. */
struct frame_span code_frame_span(struct code function, uint64_t address);
