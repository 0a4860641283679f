/* Threads that wait in leaf functions, whose return address aarch64 keeps in a register. */
#include "tests/targets/target.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/syscall.h>

static int words[3];

#define WAIT_ON(word) syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, NULL)

static FRAME void one_call(void)
{
    WAIT_ON(&words[0]);
    NO_TAIL_CALL();
}

static FRAME void two_calls(void)
{
    syscall(SYS_futex, &words[1], FUTEX_WAKE_PRIVATE, 1);
    WAIT_ON(&words[1]); /* SECOND CALL */
    NO_TAIL_CALL();
}

/* An interrupt would send it to the back of the queue, so only its stack can tell. */
static FRAME void lock_file(void)
{
    int held = open("/proc/self/exe", O_RDONLY), wanted = open("/proc/self/exe", O_RDONLY);
    CHECK(flock(held, LOCK_EX) == 0);
    CHECK(flock(wanted, LOCK_EX) == 0);
}

#define THREAD(function)                            \
    static FRAME void *run_##function(void *unused) \
    {                                               \
        function();                                 \
        return unused;                              \
    }
THREAD(one_call)
THREAD(two_calls)
THREAD(lock_file)

static FRAME void *called_by_pointer(void *unused)
{
    WAIT_ON(&words[2]);
    return unused;
}

int main(void)
{
    start_thread(run_one_call, NULL);
    start_thread(run_two_calls, NULL);
    start_thread(run_lock_file, NULL);
    start_thread(called_by_pointer, NULL);
    say_ready();
    await_line();
    return 0;
}
