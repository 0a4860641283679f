/* Whether and when a share changed during a run, in constant memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CHANGE_BATCHES 64

/* A zeroed one is empty. It sums runs of units, and joins them in pairs when it is full. */
struct change_detector {
    struct change_batch {
        int64_t start_ns;
        double x, y;
    } batches[CHANGE_BATCHES];
    unsigned doublings; /* a batch holds 2 to the power of this many units */
    uint64_t units;
};

#define CHANGE_LASTS (-1)

struct change {
    int64_t time_ns;
    int64_t back_ns;      /* when the share went back, or CHANGE_LASTS */
    double before, after; /* the shares, 0 to 1; `before` includes the time after `back_ns` */
};

/* Once for every unit, even where x is 0, in the order of time. x and y are as in ratio.h. */
void change_add(struct change_detector *detector, int64_t time_ns, double x, double y);

/*
 * The clearest change, if there is one of at least 10 points that chance does not explain. It
 * needs 40 units, and a stretch that takes an eighth of them.
 */
bool change_find(const struct change_detector *detector, struct change *change);
