/* Steps over one frame with libunwind's remote API, on registers and memory that we supply. */
#pragma once

#include "sampler/arch/arch.h"
#include "sampler/unwind/dwarf/fde.h"

struct memory {
    bool (*read)(void *context, uint64_t address, uint64_t *word);
    void *context;
};

enum step {
    STEP_DONE,
    STEP_ROOT, /* the return address is undefined */
    STEP_NO_REGISTER,
    STEP_NO_MEMORY,
    STEP_FAILED,
};

struct stepper *stepper_create(void);
void stepper_destroy(struct stepper *stepper);

/* Chooses the instruction, at `address` as linked, that later steps start from. */
bool stepper_load(struct stepper *stepper, const struct fde *fde, uint64_t address);
/* A register that the frame's rules do not mention comes back unchanged. */
enum step stepper_step(struct stepper *stepper, const struct registers *callee,
                       struct memory memory, struct registers *caller);
