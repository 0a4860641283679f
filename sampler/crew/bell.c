#include "sampler/crew/bell.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void bell_ring(struct bell *bell)
{
    int saved = errno;
    bell->rings++;
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, INT_MAX);
    errno = saved;
}

void bell_wait(struct bell *bell, unsigned heard, int64_t until_ns)
{
    struct timespec until = clock_timespec(until_ns);
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT_BITSET_PRIVATE, heard,
            until_ns == FOR_EVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
}
