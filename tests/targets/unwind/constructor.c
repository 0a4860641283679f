/* A library that spins while the dynamic loader is still starting the program. */
#include "tests/targets/unwind/chain.h"

static __attribute__((constructor)) void constructor(void)
{
    outer();
    NO_TAIL_CALL();
}
