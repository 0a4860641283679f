/*
 * The table in which the preloaded library notes how each descriptor was made. It lies in the
 * target's own memory and the sampler reads it from outside, so neither waits for the other.
 */
#pragma once

#include <stdint.h>

#define ORIGIN_LIBRARY "libstackshot-origins.so"
/* Set to the number of seccomp filters that stackshot runs under, which allow what it needs. */
#define ORIGIN_VARIABLE "STACKSHOT_ORIGINS"
#define ORIGIN_MAGIC UINT64_C(0x32736e696769726f) /* change it with the layout */

#define ORIGIN_ENTRIES 1024 /* one for each descriptor below this number */
#define ORIGIN_REGISTERS 33
#define ORIGIN_STACK_SIZE ((32 << 10) - 512)

/* In the library's data, where the sampler looks for the magic. */
struct origin_header {
    uint64_t magic;
    uint64_t entries;    /* the address of the table, or 0 */
    uint64_t stood_down; /* nothing more is noted, for fear of a seccomp filter */
};

struct origin_stamp {
    uint32_t sequence; /* odd while the entry is being written */
    uint32_t open;
    int64_t made_ns; /* by the monotonic clock */
    uint64_t device, inode;
};

/* The library only copies its stack. Unwinding takes locks, so that is left to the sampler. */
struct origin_entry {
    struct origin_stamp stamp;
    uint64_t registers[ORIGIN_REGISTERS]; /* by DWARF number; those that a call preserves */
    uint64_t stack_size;
    uint8_t stack[ORIGIN_STACK_SIZE]; /* from the stack pointer up */
};
