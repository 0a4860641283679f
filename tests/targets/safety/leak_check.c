/* Stays as LeakSanitizer is once it has started its tracer, and before that has attached. */
#include "tests/targets/safety/counters.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

int main(void)
{
    static const int unblocked[] = {SIGABRT, SIGILL, SIGFPE, SIGSEGV, SIGBUS, SIGXCPU, SIGXFSZ};
    sigset_t mask, own;
    sigfillset(&mask);
    for (size_t i = 0; i < sizeof unblocked / sizeof *unblocked; i++)
        sigdelset(&mask, unblocked[i]);
    sigprocmask(SIG_SETMASK, &mask, &own);
    pid_t parent = getpid();
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(0);
    }
    sigprocmask(SIG_SETMASK, &own, NULL);
    CHECK(mmap(NULL, 4L << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    say_ready();
    compute(NULL);
}
