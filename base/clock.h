/* Time, as signed nanoseconds everywhere. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

/* Returns -1 if the clock does not exist. */
static inline int64_t clock_read(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) ? -1 : now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* For a file's times, which can be anything: 0 for one before 1970, or too late to hold. */
static inline int64_t clock_of_timespec(struct timespec time)
{
    return time.tv_sec < 0 || time.tv_sec >= INT64_MAX / SECOND
               ? 0
               : time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec clock_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / SECOND, .tv_nsec = ns % SECOND};
}
