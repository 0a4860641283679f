/* The stretch of time that --from and --to leave, given as offsets or as clock times. */
#pragma once

#include "base/error.h"
#include "base/sample.h"

#include <stdbool.h>
#include <stdint.h>

struct moment {
    enum {
        MOMENT_NONE,
        MOMENT_OFFSET,
        MOMENT_TIME_OF_DAY,
        MOMENT_DATE
    } form;
    int64_t ns; /* since the origin, midnight or 1970 */
};

struct window {
    struct moment from, to;
    bool anchored;
    int64_t origin_ns;        /* the start of the first run; this and the rest are Unix times */
    int64_t begin_ns, end_ns; /* the end is not part of it */
};

/* Either text may be NULL. */
MUST_CHECK struct error *window_init(struct window *window, const char *from, const char *to);
/* Fixes the ends by the first run's start. Later calls do nothing. */
void window_anchor(struct window *window, int64_t start_unix_ns);

/* The texts for the ends of a window. One may be NULL; in a zeroed one both are. */
struct period {
    char *from, *to;
};

/* Reads FROM..TO, FROM.., ..TO, or TO alone. False, leaving it zeroed, for any other text. */
bool period_init(struct period *period, const char *text);
void period_deinit(struct period *period);

static inline bool window_is_set(const struct window *window)
{
    return window->from.form || window->to.form;
}

/* Local time to the second, as --from takes it. The caller frees it. */
char *window_clock_text(int64_t unix_ns);
/* A recording may hold any times, so sums of them stop at the ends of the range. */
int64_t window_add(int64_t ns, int64_t more_ns);
/* As a Unix time, rounded up to the next tick; 0 if it is not known. */
int64_t window_process_start(const struct run *run, const struct process *process);
