/* Spins until it gets a line, and then becomes the program at its argument. */
#include "tests/targets/target.h"

#include <poll.h>

static FRAME void before_exec(void)
{
    say_ready();
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0)
        burn(1000000);
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    before_exec();
    CHECK(execv(arguments[1], arguments + 1) == 0);
    return 0;
}
