/* Spins under as many frames as its argument says. */
#include "tests/targets/unwind/chain.h"

static FRAME void descend(long levels)
{
    if (levels > 1)
        descend(levels - 1);
    else
        outer();
    NO_TAIL_CALL();
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    descend(strtol(arguments[1], NULL, 10));
    return 0;
}
