/* For targets that time their own lock waits, and answer each line with the seconds so far. */
#pragma once

#include "tests/targets/target.h"

#define CONTENDERS 4

/* Nanoseconds times this, plus the number of waits in progress, whose beginnings are taken off. */
#define ACCOUNT_UNIT 8
static int64_t account;

static inline void add_wait(int64_t ns, int begun)
{
    __atomic_fetch_add(&account, ns * ACCOUNT_UNIT + begun, __ATOMIC_RELAXED);
}

#define TIMED(...)              \
    do {                        \
        add_wait(-now_ns(), 1); \
        __VA_ARGS__;            \
        add_wait(now_ns(), -1); \
    } while (0)

static inline int64_t own_waited_ns(void)
{
    int64_t both = __atomic_load_n(&account, __ATOMIC_RELAXED), waiting = both & (ACCOUNT_UNIT - 1);
    return (both - waiting) / ACCOUNT_UNIT + waiting * now_ns();
}

static inline int contend_and_answer(void *(*contender)(void *), int64_t (*waited)(void))
{
    for (long i = 0; i < CONTENDERS; i++)
        start_thread(contender, (void *)i);
    say_ready();
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout))
        printf("%f\n", waited() / 1e9);
    _exit(0);
}
