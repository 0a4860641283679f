/* Prints "ready PID", then the number of each signal that it gets. SIGUSR2 ends it with 7. */
#include "tests/targets/target.h"

#include <signal.h>

int main(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("ready %d\n", getpid());
    for (int number; sigwait(&set, &number) == 0 && number != SIGUSR2;)
        printf("%d\n", number);
    puts("end");
    return 7;
}
