/* Polls only pipes, but gives their number to a socket for most of the time. */
#include "tests/targets/target.h"

#include <poll.h>
#include <sys/socket.h>

int main(void)
{
    say_ready();
    for (;;) {
        int ends[2];
        CHECK(pipe(ends) == 0);
        for (int64_t end = now_ns() + 3000000; now_ns() < end;)
            poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 0);
        close(ends[0]);
        close(ends[1]);
        CHECK(socket(AF_UNIX, SOCK_DGRAM, 0) == ends[0]);
        usleep(6000);
        close(ends[0]);
    }
}
