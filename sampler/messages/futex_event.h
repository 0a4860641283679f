/* A futex to sleep on until it is signalled or a time comes. Signalling is safe in a handler. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define FOR_EVER INT64_MAX

struct futex_event {
    atomic_uint count;
    bool shared; /* between processes */
};

void futex_event_signal(struct futex_event *event);
/* Read `count` before checking what you wait for, and pass it as `seen`. It may return early. */
void futex_event_wait(struct futex_event *event, unsigned seen, int64_t until_ns);
