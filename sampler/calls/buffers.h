/* The buffers of a call that moves bytes, in any of the forms that the kernel takes. */
#pragma once

#include "sampler/arch/arch.h"

#include <sys/types.h>
#include <sys/uio.h>

enum buffer_form {
    BUFFERS_NONE,
    BUFFERS_PLAIN,    /* an address and a size, as for write */
    BUFFERS_VECTOR,   /* iovecs and their count, as for writev */
    BUFFERS_MESSAGE,  /* a msghdr */
    BUFFERS_MESSAGES, /* mmsghdrs and their count; the result counts messages */
    BUFFERS_KERNEL,   /* only a size: the bytes go from one descriptor to another */
};

struct transfer_form {
    enum buffer_form buffers;
    bool sends;
    unsigned char size_at;   /* the argument with the size or count; any address comes before it */
    unsigned char flags_at;  /* the argument with MSG_ flags, or 0 */
    unsigned char output_at; /* of BUFFERS_KERNEL: the descriptor that is written */
    unsigned char input_at;  /* and the one that is read */
};

/* Never NULL. */
const struct transfer_form *transfer_form(long number);
/* The call's MSG_ flags, or 0. */
unsigned transfer_flags(const struct system_call *call);
/* How many bytes, or messages, the call asks to move. */
uint64_t transfer_size(const struct system_call *call, pid_t tid);

/* An array of iovecs in the target. */
struct target_vector {
    uint64_t address, count;
};

struct target_vector vector_of_call(const struct system_call *call, pid_t tid);
uint64_t vector_size(struct target_vector vector, pid_t tid);
/*
 * Moves past the elements that the first `done` bytes have filled, and gives what is left of the
 * next one. Returns how much of that one is done already, or -1 if none is left.
 */
int64_t vector_advance(struct target_vector *vector, pid_t tid, uint64_t done, struct iovec *rest);
