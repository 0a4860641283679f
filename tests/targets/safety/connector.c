/* Makes TCP connections that time out at once. After a line, prints how often each errno came. */
#include "tests/targets/safety/sockets.h"

#include <errno.h>
#include <poll.h>

int main(void)
{
    int server = full_listener(AF_INET);
    long counts[256] = {0};
    say_ready();
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0) {
        int fd = with_timeout(stream_socket(AF_INET), SO_SNDTIMEO, 1);
        counts[connect_to(fd, server) ? errno : 0]++;
        close(fd);
    }
    for (int number = 0; number < 256; number++)
        if (counts[number])
            printf("%d %ld\n", number, counts[number]);
}
