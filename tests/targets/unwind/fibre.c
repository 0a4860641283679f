/* Spins on a stack that makecontext set up. With an argument, its return address is then 0. */
#include "tests/targets/unwind/chain.h"

#include <ucontext.h>

static int without_caller;

static FRAME void fibre(void)
{
    if (without_caller)
        ((void *volatile *)__builtin_frame_address(0))[1] = NULL;
    outer();
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    (void)argv;
    without_caller = argc > 1;
    static _Alignas(4096) char stack[1 << 16];
    ucontext_t context, back;
    CHECK(getcontext(&context) == 0);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = &back;
    makecontext(&context, fibre, 0);
    return swapcontext(&back, &context);
}
