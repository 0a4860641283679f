/* A history's shots in order of time, on the clock of --from and --to. */
#pragma once

#include "aggregate/views/history/history.h"

struct timed_shots {
    struct kept_shot *shots;
    size_t count;
    int64_t origin_ns; /* the start of the first run, or an earlier shot */
};

void timed_shots_init(struct timed_shots *timed, const struct history *history,
                      const struct window *window);
void timed_shots_deinit(struct timed_shots *timed);
/* The index of the first at or after that time, or `count`. */
size_t timed_shots_from(const struct timed_shots *timed, int64_t unix_ns);
