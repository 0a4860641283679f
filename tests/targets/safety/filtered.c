/* Dies of restart_syscall, and is always in or near one of the calls that resume through it. */
#include "tests/targets/safety/counters.h"
#include "tests/targets/seccomp.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>

static FRAME void *doze(void *unused)
{
    prctl(PR_SET_TIMERSLACK, 1);
    for (struct timespec moment = {.tv_nsec = 5000};; rounds++) {
        faults += nanosleep(&moment, NULL) != 0;
        faults += poll(NULL, 0, 0) != 0;
        faults += syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &moment) && errno == EINTR;
    }
    return unused;
}

static FRAME void *sleep_long(void *unused)
{
    for (;;)
        faults += poll(NULL, 0, 1000000) != 0;
    return unused;
}

int main(void)
{
    forbid(SYS_restart_syscall, SECCOMP_RET_KILL_PROCESS);
    start_thread(doze, NULL);
    start_thread(sleep_long, NULL);
    return answer_with_counts();
}
