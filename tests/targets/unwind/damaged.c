/* Spins under a frame that points to "itself", or is "garbage". Needs frame pointers. */
#include "tests/targets/unwind/chain.h"

#include <string.h>

static FRAME void damaged(const char *how)
{
    volatile uintptr_t *frame = __builtin_frame_address(0);
    frame[0] = (uintptr_t)frame;
    if (strcmp(how, "garbage") == 0)
        frame[1] = 0x4141414141414141;
    outer();
    _exit(0);
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    damaged(arguments[1]);
    return 0;
}
