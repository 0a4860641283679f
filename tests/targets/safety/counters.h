/* The main thread of a target that counts what it has done, and what has gone wrong. */
#pragma once

#include "tests/targets/target.h"

#include <stdatomic.h>

static atomic_long rounds, faults;

/* Answers each line with both counts, as soon as another round has shown that it still works. */
static inline int answer_with_counts(void)
{
    say_ready();
    while (getchar() != EOF) {
        for (long before = rounds; rounds == before;)
            usleep(200);
        printf("%ld %ld\n", (long)rounds, (long)faults);
        fflush(stdout);
    }
    return 0;
}

static FRAME __attribute__((unused)) void *compute(void *unused)
{
    for (;; rounds++)
        burn(10000);
    return unused;
}
