/* Waits in a call that an interrupt would break, so its stack must be read from outside. */
#include "tests/targets/target.h"

#include <sys/epoll.h>

static FRAME void wait_for_events(int fd)
{
    struct epoll_event events[500];
    say_ready();
    CHECK(epoll_wait(fd, events, 500, -1) > 0);
}

static FRAME void event_loop(void)
{
    wait_for_events(epoll_create1(0));
    NO_TAIL_CALL();
}

int main(void)
{
    event_loop();
    return 0;
}
