/*
 * Names the stack of a call in a few nanoseconds. The return address alone is often in a wrapper
 * such as std::mutex::lock, so the walk goes on through small functions; which frame is the
 * program's own is left to the report's rules.
 */
#pragma once

#include "preload/locks/frame_rule.h"
#include "preload/locks/set.h"

#pragma GCC visibility push(hidden)

/* As they will be once the call has returned. */
struct caller {
    uintptr_t pc, sp, fp;
};

#if defined(__aarch64__) && defined(__clang__)
#define CALLER_SP 0 /* its __builtin_dwarf_cfa gives the frame pointer, so there is no walk */
#else
#define CALLER_SP ((uintptr_t)__builtin_dwarf_cfa())
#endif
/* Only in the function that the program called. */
#define CALLER                                                                 \
    (&(const struct caller){(uintptr_t)__builtin_return_address(0), CALLER_SP, \
                            *(const uintptr_t *)__builtin_frame_address(0)})

/* One frame, as reached from the frames beneath it. Only `pc`, `likely` and `goes_on` change.
 */
struct step {
    uintptr_t pc;
    const struct step *likely; /* the first caller that was seen */
    uint32_t callee, frame;    /* in the table */
    struct frame_rule rule;
    bool goes_on, may_unload;
};

#define STEP_BITS 15
extern struct step steps[1 << STEP_BITS];

ALWAYS_INLINE uint32_t step_slot(uintptr_t pc, uint32_t callee)
{
    return (pc + ((uint64_t)callee << 24)) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - STEP_BITS);
}

ALWAYS_INLINE uintptr_t without_signature(uintptr_t pc)
{
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = pc;
    __asm__("hint #7" : "+r"(link)); /* XPACLRI, which older processors pass over */
    pc = link;
#endif
    return pc;
}

/* `step` is that of `first_pc`, or NULL. */
uint32_t stacks_walk(const struct step *step, uintptr_t first_pc, uintptr_t sp, uintptr_t fp);

/* The id of its outermost frame in the table; 0 if there is no room. Leaves errno alone. */
ALWAYS_INLINE uint32_t stacks_identify(const struct caller *caller)
{
    uintptr_t pc = without_signature(caller->pc);
    const struct step *step = &steps[step_slot(pc, 0)];
    if (RARELY(LOAD(step->pc) != pc || step->callee))
        step = NULL;
    return step && !step->goes_on ? step->frame : stacks_walk(step, pc, caller->sp, caller->fp);
}

/* Around each call of dlclose, after which other code and locks can come to the same addresses. */
void stacks_begin_unloading(void);
void stacks_end_unloading(void);

#pragma GCC visibility pop
