#include "preload/locks/conditions.h"

#include "preload/locks/timer.h"

#include <errno.h>

static uint64_t pack(uint32_t waiters, uint32_t woken)
{
    return (woken < waiters ? woken : waiters) * (UINT64_C(1) << 32) + waiters;
}

void condition_begin_wait(struct condition_wait *wait, const void *condition, const void *mutex,
                          uint32_t stack)
{
    wait->condition = access_begin(condition, COUNTED_CONDITION, stack, ACCESS_MAY_FAIL);
    wait->released = holds_release(mutex, COUNTED_MUTEX);
    if (wait->released)
        wait->mutex = access_begin(mutex, COUNTED_MUTEX, stack, ACCESS_AFTER_WAIT);
    ADD(wait->condition.users->count, 1);
    wait->since_ns = timer_now();
}

/* The variable itself may be gone by now: only the table is touched. */
void condition_end_wait(struct condition_wait *wait, int result)
{
    struct table_users *users = wait->condition.users;
    uint64_t seen = LOAD(users->count), left;
    do {
        uint32_t waiters = (uint32_t)seen, woken = seen >> 32;
        left = pack(waiters - (waiters != 0), woken - (woken && result == 0));
    } while (!EXCHANGE_IF(users->count, seen, left));

    if (result == ETIMEDOUT)
        figures_add_timeout(&wait->condition.count->figures, wait->since_ns);
    else if (result != EINVAL && result != EPERM)
        figures_add_wait(&wait->condition.count->figures, wait->since_ns);
    if (wait->released && result != ENOTRECOVERABLE)
        access_succeed(&wait->mutex);
}

void condition_signal(const void *condition, uint32_t stack, bool broadcast)
{
    struct access access = access_begin(condition, COUNTED_CONDITION, stack, ACCESS_MAY_FAIL);
    struct lock_figures *figures = &access.count->figures;
    ADD(*(broadcast ? &figures->broadcasts : &figures->signals), 1);
    for (uint64_t seen = LOAD(access.users->count);;) {
        uint32_t waiters = (uint32_t)seen, woken = seen >> 32;
        if (woken >= waiters) {
            ADD(figures->unheard, 1);
            return;
        }
        if (EXCHANGE_IF(access.users->count, seen, pack(waiters, broadcast ? waiters : woken + 1)))
            return;
    }
}
