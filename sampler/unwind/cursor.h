/* A walk in progress: finds the frame at its PC, and moves on to that frame's caller. */
#pragma once

#include "sampler/unwind/dwarf/stepper.h"
#include "sampler/unwind/rule.h"
#include "sampler/unwind/unwind.h"

/* Can be copied, to try out a guess. */
struct cursor {
    struct stepper *stepper;
    struct space *space;
    const struct stack_piece *pieces;
    size_t piece_count;

    struct registers registers;
    bool is_return;             /* the PC is a return address */
    bool sp_may_be_low;         /* the callee had no tables, and may take arguments off the stack */
    struct placement placement; /* these three are set by cursor_locate */
    struct location location;
    struct rule *rule; /* NULL in code that is no ELF file */

    enum stack_end end; /* set by whichever call returns false */
    uint64_t reach;
};

/* Sets `reach` if the word was not copied. */
bool cursor_read(struct cursor *cursor, uint64_t address, uint64_t *word);
/* Fails if no true frame can be at the PC. */
bool cursor_locate(struct cursor *cursor);
/* Fails at the root, and wherever the caller cannot be known. */
bool cursor_step(struct cursor *cursor);
