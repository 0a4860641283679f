/*
 * Prints "ready PID", then "NUMBER VALUE" for each signal that it gets, of all that can be caught.
 * It exits with 7 when stdin ends. With an argument, it first leads a process group of its own.
 */
#include "tests/targets/target.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

int main(int argc, char *argv[])
{
    (void)argv;
    if (argc > 1)
        setpgid(0, 0);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct pollfd sources[] = {{signalfd(-1, &all, 0), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    printf("ready %d\n", getpid());
    while (poll(sources, 2, -1) < 0 || sources[0].revents) {
        struct signalfd_siginfo info;
        if (read(sources[0].fd, &info, sizeof info) == sizeof info)
            printf("%u %d\n", info.ssi_signo, info.ssi_int);
    }
    return 7;
}
