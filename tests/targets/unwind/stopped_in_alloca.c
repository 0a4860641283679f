/* Computes under a frame whose size no prologue gives, so that its callers need a real register. */
#include "tests/targets/target.h"

#include <alloca.h>

static FRAME void inner(volatile char *room)
{
    say_ready();
    for (;;)
        *room = 1;
}

static FRAME void outer(size_t size)
{
    inner(alloca(size));
    NO_TAIL_CALL();
}

int main(void)
{
    outer(100 + (size_t)getpid() % 1000);
}
