/* Has a return address that is the first byte after its function. */
#include "tests/targets/unwind/chain.h"

static FRAME _Noreturn void never_returns(void)
{
    outer();
    _exit(0);
}

static FRAME void ends_in_call(void)
{
    never_returns();
}

int main(void)
{
    ends_in_call();
    return 0;
}
