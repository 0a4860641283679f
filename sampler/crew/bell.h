/* A futex to sleep on until someone rings or a time comes. Ringing is safe in a signal handler. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define FOR_EVER INT64_MAX

struct bell {
    atomic_uint rings;
};

void bell_ring(struct bell *bell);
/* Read `rings` before checking what you wait for, and pass it as `heard`. It may return early. */
void bell_wait(struct bell *bell, unsigned heard, int64_t until_ns);
