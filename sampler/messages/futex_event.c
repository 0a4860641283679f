#include "sampler/messages/futex_event.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static int scope_of(const struct futex_event *event)
{
    return event->shared ? 0 : FUTEX_PRIVATE_FLAG;
}

void futex_event_signal(struct futex_event *event)
{
    int saved = errno;
    event->count++;
    syscall(SYS_futex, &event->count, FUTEX_WAKE | scope_of(event), INT_MAX);
    errno = saved;
}

void futex_event_wait(struct futex_event *event, unsigned seen, int64_t until_ns)
{
    struct timespec until = clock_timespec(until_ns);
    syscall(SYS_futex, &event->count, FUTEX_WAIT_BITSET | scope_of(event), seen,
            until_ns == FOR_EVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
}
