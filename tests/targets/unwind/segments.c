/* Has code in a second executable segment, when the linker is told to put .far elsewhere. */
#include "tests/targets/unwind/chain.h"

static FRAME __attribute__((section(".far"))) void far_away(void)
{
    outer();
    NO_TAIL_CALL();
}

int main(void)
{
    far_away();
    return 0;
}
