/* Spins on a stack that makecontext set up. */
#include "tests/targets/unwind/chain.h"

#include <ucontext.h>

static FRAME void fibre(void)
{
    outer();
    NO_TAIL_CALL();
}

int main(void)
{
    static char stack[1 << 16];
    ucontext_t context, back;
    CHECK(getcontext(&context) == 0);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = &back;
    makecontext(&context, fibre, 0);
    return swapcontext(&back, &context);
}
