/* The progress line on stderr. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set the limits, of which 0 means none, and zero the rest. */
struct progress {
    uint64_t shot_limit;
    int64_t time_limit_ns;
    int64_t next_draw_ns;
    bool shown;
};

/* Draws a few times a second at most, and only on a terminal. */
void progress_update(struct progress *progress, uint64_t shots, int64_t elapsed_ns);
void progress_clear(struct progress *progress);
