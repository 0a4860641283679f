/* Reads one row of a function's call frame information with libdw, if it is only sums and loads. */
#pragma once

#include "sampler/unwind/dwarf/fde.h"

enum {
    /* A value beside the registers, for rules that go through a pointer saved on the stack. */
    REGISTER_SCRATCH = REGISTER_COUNT,
    MAX_RECOVERIES = REGISTER_COUNT + 1,
};

/* The caller's `target` is the callee's `base` plus `offset`, or the word at that address. */
struct recovery {
    uint8_t target, base;
    bool load;
    int32_t offset;
};

struct row {
    uint64_t unchanged; /* a bit for each register */
    unsigned count;
    struct recovery recoveries[MAX_RECOVERIES]; /* the scratch value first, if it is used */
};

enum row_kind {
    ROW_INVALID,
    ROW_ROOT,    /* the return address is undefined */
    ROW_SIMPLE,  /* `row` says it all */
    ROW_COMPLEX, /* left to stepper.h */
};

/* `address` is as linked. */
enum row_kind row_read(const struct fde *fde, uint64_t address, struct row *row);
