/* Waits in poll under inlined calls, a static function and the optimiser's clones. */
#include "tests/targets/target.h"

#include <poll.h>

#ifndef WAITER
#define WAITER waiter
#endif

static inline __attribute__((always_inline)) void inner(int timeout)
{
    poll(NULL, 0, timeout); /* line: inner */
    NO_TAIL_CALL();
}

static inline __attribute__((always_inline)) void middle(int timeout)
{
    inner(timeout); /* line: middle */
}

/* GCC clones this for its one argument. */
static __attribute__((noinline)) void WAITER(int timeout)
{
    middle(timeout); /* line: waiter */
}

static FRAME __attribute__((cold)) void announce(void)
{
    say_ready();
}

int main(int count, char **words)
{
    if (count < 5) { /* GCC moves this to main.cold */
        announce();
        WAITER(-1); /* line: main */
        puts(words[0]);
    }
    return 0;
}
