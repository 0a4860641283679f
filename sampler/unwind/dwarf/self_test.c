#include "sampler/unwind/dwarf/self_test.h"

#include "sampler/unwind/dwarf/row.h"
#include "sampler/unwind/dwarf/stepper.h"

#include <dwarf.h>
#include <libunwind.h>

enum {
    FUNCTION = 0x400000,
    CALLER = 0x500000,
    STACK = 0x7000000,
    FRAME_SIZE = 32,
};

static bool read_stack(void *context, uint64_t address, uint64_t *word)
{
    (void)context;
    *word = CALLER;
    return address == STACK + FRAME_SIZE - sizeof *word;
}

static bool libunwind_works(const struct fde *fde)
{
    struct registers callee = {0}, caller;
    for (unsigned number = 0; number < arch.register_count; number++)
        registers_set(&callee, number, STACK);
    struct stepper *stepper = stepper_create();
    bool stepped =
        stepper_load(stepper, fde, FUNCTION + 1) &&
        stepper_step(stepper, &callee, (struct memory){read_stack, NULL}, &caller) == STEP_DONE;
    stepper_destroy(stepper);
    return stepped && registers_has(&caller, REGISTER_PC) && caller.value[REGISTER_PC] == CALLER &&
           caller.value[REGISTER_SP] == STACK + FRAME_SIZE;
}

struct error *unwind_self_test(void)
{
    const uint8_t instructions[] = {DW_CFA_def_cfa_offset, FRAME_SIZE,
                                    DW_CFA_offset | arch.return_column, 1};
    struct fde fde = {.start = FUNCTION,
                      .end = FUNCTION + 16,
                      .code_alignment = 1,
                      .data_alignment = -(int)sizeof(uint64_t),
                      .own = {instructions, sizeof instructions, 0}};
    struct row row;
    if (row_read(&fde, FUNCTION + 1, &row) != ROW_SIMPLE)
        return error_create(ERROR_FAILED, "this libdw cannot read unwind tables; install elfutils "
                                          "0.178 or later, or use the static stackshot");
    if (!libunwind_works(&fde))
        return error_create(ERROR_FAILED,
                            "the libunwind that was loaded does not match version %d.%d, for which "
                            "stackshot was built; check LD_LIBRARY_PATH, rebuild stackshot on this "
                            "machine, or use the static stackshot",
                            UNW_VERSION_MAJOR, UNW_VERSION_MINOR);
    return NULL;
}
